#include "evals/ray/node_inputs.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iterator>
#include <map>
#include <set>

#include "agents/core/definition.hpp"
#include "api/values/validate.hpp"
#include "api/values/variables.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "environments/settings_file.hpp"
#include "evals/checks/judge.hpp"
#include "evals/grading/grading_sandbox.hpp"

namespace sandfork::ray {
namespace {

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

  /// Adds a path and its contents, if it exists. The path itself may be a symlink. A symlink inside
  /// it is sent without its target, as it would be copied to a sandbox.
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
    const auto [entry, is_new] =
        files_.try_emplace(name, ProjectFile{status->st_mode, status->st_mtim.tv_sec});
    if (!is_new) return;
    std::string& content = entry->second.content;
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
      content = read_regular(path, kMostBytes);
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

/// Returns the settings files of the project, the experiment and the eval that exist.
std::vector<fs::path> settings_files(const fs::path& project,
                                     const evals::RunPlan::Pairing& pairing) {
  const fs::path eval = pairing.eval->folder();
  std::vector files{project / "sandfork.toml", file_of(project, pairing.candidate->experiment),
                    eval / "eval.toml", eval / "task.toml"};
  std::erase_if(files, [](const fs::path& file) { return !fs::exists(file); });
  return files;
}

/// Calls `visit` with each member of each table in a settings file, at any depth.
void visit_settings(const fs::path& file,
                    const std::function<void(const std::string&, const Json&)>& visit) {
  if (const auto top = environments::Setting::read(file))
    visit_members(Json::parse(top.json()), visit);
}

/// Adds the files that validating `[agent]` reads. Plugins are installed, so they need only exist.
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

/// Returns the parts of an eval that an attempt may read, in Harbor's format and in ours.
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

/// `value` is a text, or a table of texts.
void add_mentions(const Json& value, std::set<std::string>& names) {
  std::vector<std::string> texts{value.text()};
  for (const auto& [key, member] : value.members()) texts.push_back(member.text());
  for (const std::string& text : texts) {
    // A malformed text has been reported already, if the run expands it.
    succeeds([&] { std::ranges::copy(variables_in(text), std::inserter(names, names.end())); });
  }
}

/// A login that is saved in a file travels in its variable, since the node lacks that file.
void add_logins(const std::vector<agents::Login>& logins, std::set<std::string>& names,
                Variables& variables) {
  for (const agents::Login& login : logins) {
    names.insert(login.base_url_variable);
    if (!login.read_saved) {
      names.insert(login.variable);
      continue;
    }
    // A file that cannot be read has been reported already, if the run needs it.
    std::string key;
    succeeds([&] { key = login.key(); });
    variables.emplace_back(login.variable, key);
  }
}

}  // namespace

fs::path path_for_node(const fs::path& path) {
  if (path.empty()) return path;
  const fs::path normal = fs::absolute(path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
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
      fail_input(quote(part.native()) + " leads out of the project by a symlink, to " +
                 quote(real.native()) +
                 ", and --ray would send that to the nodes; copy it instead");
  }
}

ProjectFiles gather_files(const fs::path& project, const evals::RunPlan::Pairing& pairing) {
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
  // Symlinks come last, so that nothing is written through one. One that was also named exists.
  for (const auto& [path, file] : files.files) {
    if (!S_ISLNK(file.mode)) continue;
    const auto [parent, leaf] = split_path(path);
    check_unless(EEXIST, ::symlinkat(file.content.c_str(), make_folder(parent).get(), leaf.c_str()),
                 "write", path);
  }
}

Variables variables_for(const std::filesystem::path& project,
                        const evals::RunPlan::Pairing& pairing) {
  const Experiment& experiment = pairing.candidate->experiment;
  std::set<std::string> names{kTrustHostCaVariable};
  // Under any other key, `${VAR}` is for the sandbox's shell.
  const std::set<std::string> expanded{"env", "headers", "api_key", "api_base", "base_url", "url"};
  for (const std::filesystem::path& file : settings_files(project, pairing)) {
    visit_settings(file, [&](const std::string& key, const Json& value) {
      if (expanded.contains(key)) add_mentions(value, names);
    });
  }
  for (const Secret& secret : pairing.eval->environment_for(experiment).secrets)
    names.insert(secret.variable);
  const auto add = [&](const ModelApi& api) {
    if (api.key.empty()) names.insert(api.key_variable);
    // The base URL's variable also says which URL the key belongs to.
    if (api.key.empty() || api.base_url.empty()) names.insert(api.base_url_variable);
  };
  const agents::Definition& agent = agents::Definition::of(experiment.agent);
  Variables variables;
  if (agent.api && experiment.model.script.empty() && experiment.model.replay.empty()) {
    add(*agent.api);
    if (agent.api->key.empty()) add_logins(agent.logins, names, variables);
  }
  if (experiment.judge && experiment.judge->script.empty()) add(evals::api_of(*experiment.judge));
  names.erase("");

  for (const std::string& name : names) variables.emplace_back(name, host_variable(name));
  return variables;
}

Variables exchange_variables(const Variables& variables) {
  Variables before;
  for (const auto& [name, value] : variables) {
    before.emplace_back(name, host_variable(name));
    value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str());
  }
  return before;
}

}  // namespace sandfork::ray
