#include "evals/ray/project_files.hpp"

#include <unistd.h>

#include <array>
#include <map>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "environments/settings_file.hpp"
#include "evals/grading/grading.hpp"

namespace sandfork::ray {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMostBytes = std::size_t{1} << 30U;

// NOLINTNEXTLINE(misc-no-recursion): bounded by `Json::parse`.
void visit_members(const Json& json,
                   const std::function<void(const std::string&, const Json&)>& visit) {
  for (const Json& item : json.items()) visit_members(item, visit);
  for (const auto& [key, value] : json.members()) {
    visit(key, value);
    visit_members(value, visit);
  }
}

class Gatherer {
 public:
  void add_empty_folder(const fs::path& path) {
    folders_.try_emplace(path_for_node(path), ProjectFile{S_IFDIR | 0755});
  }

  /// With all that is in it, if it exists. It may be a symlink to that. A symlink inside it is sent
  /// as it is, without what it leads to, since that is how it is copied to a sandbox too.
  void add(const fs::path& path) {
    std::error_code missing;
    const fs::path real = fs::canonical(path, missing);
    if (!missing) add_entry(path_for_node(path), real);
  }

  ProjectFiles finish() {
    files_.merge(folders_);
    return {{std::move_iterator(files_.begin()), std::move_iterator(files_.end())}};
  }

 private:
  // NOLINTBEGIN(misc-no-recursion): bounded by the length of a path.
  void add_entry(const fs::path& name, const fs::path& path) {
    const auto status = stat_at(AT_FDCWD, path);
    if (!status || type_of(status->st_mode) == FileType::other) return;
    const auto [place, is_new] =
        files_.try_emplace(name, ProjectFile{status->st_mode, status->st_mtim.tv_sec});
    if (!is_new) return;
    std::string& content = place->second.content;
    if (S_ISDIR(status->st_mode)) {
      for (const fs::path& inner : fs::directory_iterator(path))
        add_entry(name / inner.filename(), inner);
    } else if (S_ISLNK(status->st_mode)) {
      content = fs::read_symlink(path);
    } else {
      bytes_ += static_cast<std::size_t>(status->st_size);
      if (bytes_ > kMostBytes)
        fail(ErrorCode::exhausted,
             "with " + quote(path.native()) +
                 ", a node would need more than 1 GiB of the project's files");
      content = read_all(open_regular(AT_FDCWD, path).get(), kMostBytes, path.native());
    }
  }
  // NOLINTEND(misc-no-recursion)

  std::map<std::string, ProjectFile> files_;
  std::map<std::string, ProjectFile> folders_;
  std::size_t bytes_ = 0;
};

fs::path file_of(const fs::path& project, const Experiment& experiment) {
  return project / "experiments" / (experiment.name + ".toml");
}

/// What is read to check `[agent]`. Plugins are installed already, and need only exist.
void add_agents_files(Gatherer& gatherer, const fs::path& project, const fs::path& file) {
  visit_settings(file, [&](const std::string& key, const Json& value) {
    // A node reads an absolute path from its own disk.
    if (!value.is_text() || value.text().starts_with('/')) return;
    if (key == "path" || key == "settings_file" || key == "config_file" || key == "script" ||
        key == "replay")
      gatherer.add(project / value.text());
    if ((key == "source" || key == "package") && value.text().starts_with('.'))
      gatherer.add_empty_folder(project / value.text());
  });
}

/// The files and folders of an eval that an attempt may read, in Harbor's format and in ours.
std::vector<fs::path> parts_of(const fs::path& eval) {
  std::vector<fs::path> parts{eval / "environment/Dockerfile"};
  const auto add_parts_in = [&](const fs::path& folder) {
    for (const char* name : {"instruction.md", "tests", "solution"}) parts.push_back(folder / name);
  };
  add_parts_in(eval);
  std::error_code missing;
  for (const fs::path& step : fs::directory_iterator(eval / "steps", missing)) {
    add_parts_in(step);
    parts.push_back(step / "workdir");
  }
  return parts;
}

}  // namespace

fs::path path_for_node(const fs::path& path) {
  if (path.empty()) return path;
  const fs::path normal = fs::absolute(path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

std::vector<fs::path> settings_files(const fs::path& project, const evals::Plan::Pairing& pairing) {
  const fs::path eval = pairing.eval->folder();
  std::vector files{project / "sandfork.toml", file_of(project, pairing.candidate->experiment),
                    eval / "eval.toml", eval / "task.toml"};
  std::erase_if(files, [](const fs::path& file) { return !fs::exists(file); });
  return files;
}

void visit_settings(const fs::path& file,
                    const std::function<void(const std::string&, const Json&)>& visit) {
  if (const auto top = environments::Setting::read(file))
    visit_members(Json::parse(top.json()), visit);
}

void require_contained(const fs::path& eval, const std::vector<fs::path>& folders) {
  std::error_code missing;
  std::vector<std::string> allowed{fs::canonical(eval)};
  for (const fs::path& folder : folders) {
    if (!folder.empty()) allowed.push_back(fs::canonical(folder));
  }
  for (const fs::path& part : parts_of(eval)) {
    const fs::path real = fs::canonical(part, missing);
    if (!missing && !evals::is_within_any(allowed, real))
      fail(ErrorCode::invalid_input,
           quote(part.native()) + " leads out of the project by a symlink, to " +
               quote(real.native()) + ", and --ray would send that to the nodes; copy it instead");
  }
}

ProjectFiles gather_files(const fs::path& project, const evals::Plan::Pairing& pairing) {
  const Experiment& experiment = pairing.candidate->experiment;
  Gatherer gatherer;
  gatherer.add_empty_folder(project);
  for (const fs::path& file : settings_files(project, pairing)) gatherer.add(file);
  gatherer.add(experiment.model.script);
  gatherer.add(experiment.model.replay);
  add_agents_files(gatherer, project, file_of(project, experiment));
  for (const fs::path& part : parts_of(pairing.eval->folder())) gatherer.add(part);
  return gatherer.finish();
}

void lay_out(const ProjectFiles& files, int root) {
  const auto make_folder = [root](const std::string& path) {
    return make_dirs(root, path, {.resolve = RESOLVE_IN_ROOT});
  };
  for (const auto& [path, file] : files.files) {
    if (S_ISDIR(file.mode)) {
      const Fd made = make_folder(path);
      check(::chmod(proc_path(made.get()).c_str(), (file.mode & 0777U) | 0700U), "write", path);
    } else if (S_ISREG(file.mode)) {
      const auto [parent, leaf] = split_path(path);
      const Fd made = open_at(make_folder(parent).get(), leaf, {O_WRONLY | O_CREAT | O_EXCL, 0600});
      write_all(made.get(), file.content, path);
      const timespec time{file.modified, 0};
      check(::fchmod(made.get(), file.mode & 0777U), "write", path);
      check(::futimens(made.get(), std::array{time, time}.data()), "write", path);
    }
  }
  // Last, so that nothing is written through one. A path that was also named is there already.
  for (const auto& [path, file] : files.files) {
    if (!S_ISLNK(file.mode)) continue;
    const auto [parent, leaf] = split_path(path);
    check_unless(EEXIST, ::symlinkat(file.content.c_str(), make_folder(parent).get(), leaf.c_str()),
                 "write", path);
  }
}

}  // namespace sandfork::ray
