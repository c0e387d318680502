// The guard itself is runner_guard/sandfork_runner_guard.py. Python has two ways to start it: a
// .pth file, which works whatever a command does to PYTHONPATH, and a `sitecustomize` on
// PYTHONPATH, which reaches a Python that we did not find or that a check creates.
#include "evals/grading/runner_guard.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <set>
#include <unordered_set>
#include <utility>

#include "api/home.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::evals {
namespace {

constexpr const char* kFolder = "/opt/sandfork/runner-guard";

bool is_installed(const std::string& path) {
  return path.find("/site-packages/") != std::string::npos;
}

/// Splits a path into its folder and its last name.
std::pair<std::string, std::string> parts_of(const std::string& path) {
  const std::size_t slash = path.rfind('/');
  if (slash == std::string::npos) return {"", path};
  return {path.substr(0, slash), path.substr(slash + 1)};
}

std::optional<AddedModule> module_of(const Change& change) {
  if (change.type == FileType::directory || is_installed(change.path)) return std::nullopt;
  const auto [folder, file] = parts_of(change.path);
  const bool is_code = file.ends_with(".py") || file.ends_with(".pyc") || file.ends_with(".so");
  if (!is_code && change.type != FileType::symlink) return std::nullopt;
  const std::string name = file.substr(0, file.find('.'));
  if (folder.empty() || (name != "__init__" && name != "__main__"))
    return AddedModule{change.path, folder, name};
  auto [parent, package] = parts_of(folder);
  return AddedModule{change.path, std::move(parent), std::move(package)};
}

/// Prints PYTHONPATH, and then the package folders of the Pythons in the usual places, each after a
/// NUL. It runs no other program, and a search of the whole disk would take too long.
constexpr const char* kFindPythons = R"sh(
printf %s "${PYTHONPATH-}"
look_in() {
  for prefix; do
    for folder in "$prefix"/lib/python3*/*-packages "$prefix"/lib64/python3*/*-packages; do
      if [ -d "$folder" ] && cd -P "$folder" 2>/dev/null; then printf '\0%s' "$PWD"; fi
    done
  done
}
look_in /* /.venv /usr/local /usr/local/* /opt/* /opt/*/* /opt/*/envs/* /*/envs/* /*/venv /*/.venv
look_in "$1"/* "$1"/.[!.]* "$1"/*/.venv "$1"/.tox/* "${VIRTUAL_ENV-/usr}" "${CONDA_PREFIX-/usr}"
for home in /root /home/*; do
  look_in "$home"/* "$home"/.[!.]* "$home"/*/envs/* "$home"/.conda/envs/* "$home"/.virtualenvs/* \
    "$home"/.pyenv/versions/* "$home"/.cache/pypoetry/virtualenvs/* "$home"/.local/share/*/* \
    "$home"/.local/share/*/*/*
done
IFS=:
for bin in $PATH; do look_in "$bin/.."; done
)sh";

struct PythonPaths {
  std::string python_path;
  std::set<std::string> package_folders;
};

PythonPaths find_pythons(const Sandbox& sandbox, const std::string& workspace) {
  const RunResult result = sandbox.run({"/bin/sh", "-c", kFindPythons, "sh", workspace},
                                       {.timeout = std::chrono::minutes(1)});
  if (!result.ok())
    fail(ErrorCode::step_failed, "the search for Python failed: " + quote(result.err));
  PythonPaths found;
  const std::size_t end = std::min(result.out.find('\0'), result.out.size());
  found.python_path = result.out.substr(0, end);
  for (const std::string_view folder : split(std::string_view(result.out).substr(end), '\0')) {
    if (folder.ends_with("-packages")) found.package_folders.emplace(folder);
  }
  return found;
}

void write_guard(const Files& files, const std::string& workspace, const std::string& paths,
                 const PythonPaths& found) {
  const std::string folder = kFolder;
  for (const std::string name : {"/sandfork_runner_guard.py", "/sitecustomize.py"}) {
    files.write(folder + name, read_regular(helper_folder() + "/runner_guard" + name, SIZE_MAX));
  }
  files.write(folder + "/added", workspace + paths);
  // Python runs .pth files in order of name, and ours must precede any that import modules.
  const std::string line = "import sys; sys.path.insert(0, '" + folder +
                           "'); sys.version_info < (3, 6) or __import__('sandfork_runner_guard'); "
                           "del sys.path[0]\n";
  for (const std::string& packages : found.package_folders) {
    const auto write = [&] { files.write(packages + "/00-sandfork-runner-guard.pth", line); };
    // The agent must not be able to turn a failure into an error by breaking its own environment.
    if (packages.starts_with(workspace + "/"))
      succeeds(write);
    else
      write();
  }
}

/// Whether this PYTHONPATH would run one of the modules before the guard starts.
bool runs_before_guard(const std::string& python_path, const fs::path& workspace,
                       const std::vector<AddedModule>& modules) {
  std::set<fs::path> folders;
  for (const std::string_view entry : split(python_path, ':'))
    folders.insert((workspace / entry / "").lexically_normal());
  return std::ranges::any_of(modules, [&](const AddedModule& module) {
    return is_startup_module(module.name) &&
           folders.contains((workspace / module.folder / "").lexically_normal());
  });
}

}  // namespace

std::vector<AddedModule> added_modules(const std::vector<Change>& changes) {
  std::unordered_set<std::string> deleted;
  std::vector<AddedModule> added;
  for (const Change& change : changes) {
    std::optional<AddedModule> module = module_of(change);
    if (!module) continue;
    if (change.kind == Change::Kind::deleted)
      deleted.insert(module->folder + "/" + module->name);
    else if (change.kind == Change::Kind::added || change.type == FileType::symlink)
      added.push_back(std::move(*module));
  }
  std::erase_if(added, [&](const AddedModule& module) {
    return deleted.contains(module.folder + "/" + module.name);
  });
  return added;
}

bool adds_entry_points(const Change& change) {
  const auto [folder, file] = parts_of(change.path);
  return change.kind == Change::Kind::added && file == "entry_points.txt" &&
         !is_installed(change.path);
}

bool is_startup_module(std::string_view name) {
  constexpr auto kNames = std::to_array<std::string_view>(
      {"_bootlocale", "_collections_abc", "_sitebuiltins", "_weakrefset", "abc", "codecs",
       "encodings", "genericpath", "io", "os", "posixpath", "site", "stat", "sysconfig"});
  return std::ranges::find(kNames, name) != kNames.end() || name.starts_with("_sysconfigdata");
}

Env guard_test_runners(const Sandbox& sandbox, const std::string& workspace,
                       const std::vector<Change>& changes) {
  const std::vector<AddedModule> modules = added_modules(changes);
  std::string paths;
  for (const AddedModule& module : modules) paths += '\0' + module.path;
  for (const Change& change : changes) {
    if (adds_entry_points(change)) paths += '\0' + change.path;
  }
  if (paths.empty()) return {};

  return trying_to("guard the test runners", [&]() -> Env {
    const PythonPaths found = find_pythons(sandbox, workspace);
    write_guard(sandbox.files(), workspace, paths, found);
    if (found.python_path.empty()) return {{"PYTHONPATH", kFolder}};
    if (runs_before_guard(found.python_path, workspace, modules))
      return {{"PYTHONPATH", kFolder}, {"SANDFORK_PYTHONPATH", found.python_path}};
    return {{"PYTHONPATH", kFolder + (":" + found.python_path)}};
  });
}

}  // namespace sandfork::evals
