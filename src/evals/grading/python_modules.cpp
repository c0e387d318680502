#include "evals/grading/python_modules.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <unordered_set>
#include <utility>

namespace sandfork::evals {
namespace {

bool is_installed(const std::string& path) {
  return path.find("/site-packages/") != std::string::npos;
}

/// The folder and the last name.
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

}  // namespace sandfork::evals
