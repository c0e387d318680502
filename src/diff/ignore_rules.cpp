#include "diff/ignore_rules.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include <climits>

#include "base/text/strings.hpp"
#include "diff/git_index.hpp"

namespace sandfork::diff {
namespace {

/// Every pattern is tried on every path, so a larger file of them is not heeded.
constexpr std::uint64_t kLargestRules = std::uint64_t{256} << 10U;
constexpr std::uint64_t kLargestIndex = std::uint64_t{256} << 20U;

/// The git directory of the repository whose top is `folder`, if there is one. Both are empty or
/// end with `/`.
std::optional<std::string> git_dir_of(const Trees& trees, const Trees::Finder& find,
                                      const std::string& folder) {
  const std::string path = folder + ".git";
  const auto entry = find(path);
  if (!entry) return std::nullopt;
  if (S_ISDIR(entry->mode)) return path + "/";
  // A submodule has a file that names it.
  constexpr std::string_view kKey = "gitdir: ";
  const std::string text = trees.read_file(find, path, kLargestRules).value_or("");
  if (!text.starts_with(kKey) || text.find('\0') != std::string::npos) return std::nullopt;
  std::string named =
      (std::filesystem::path(folder) / trimmed(std::string_view(text).substr(kKey.size())) / "")
          .lexically_normal();
  if (named.starts_with("/" + trees.prefix)) named.erase(0, trees.prefix.size() + 1);
  const bool is_inside = !named.starts_with('/') && !named.starts_with("..") && named != "." &&
                         std::ranges::all_of(split(named, '/'), [](std::string_view name) {
                           return name.size() <= NAME_MAX;
                         });
  return is_inside ? named : path + "/";
}

ObjectFormat format_of(const Trees& trees, const Trees::Finder& find, const std::string& git_dir) {
  const std::string config = trees.read_file(find, git_dir + "config", kLargestRules).value_or("");
  return lower_case(config).find("objectformat = sha256") == std::string::npos
             ? ObjectFormat::sha1
             : ObjectFormat::sha256;
}

void add_tracked(const Trees& trees, const Trees::Finder& find, const std::string& folder,
                 std::unordered_set<std::string>& paths) {
  const auto git_dir = git_dir_of(trees, find, folder);
  if (!git_dir) return;
  const ObjectFormat format = format_of(trees, find, *git_dir);
  const auto add = [&](const std::string& file) {
    GitIndex index =
        GitIndex::parse(trees.read_file(find, *git_dir + file, kLargestIndex).value_or(""), format);
    for (std::string& path : index.paths) paths.insert(std::move(path));
    return index.shared_file;
  };
  if (const std::string shared = add("index"); !shared.empty()) add(shared);
}

}  // namespace

IgnoreRules::IgnoreRules(const Trees& trees) : trees_(&trees) {}

void IgnoreRules::enter(std::string path) {
  Level level{.path = std::move(path)};
  if (!levels_.empty()) {
    level.top = levels_.back().top;
    level.ignored_length = levels_.back().ignored_length;
    if (level.ignored_length == 0 && is_ignored(true)) level.ignored_length = level.path.size();
  }
  // No rule can bring back what is in an ignored directory.
  if (level.ignored_length == 0) {
    const auto rules_in = [&](const std::string& file) {
      return IgnoreFile(trees_->read_file(trees_->find_after, file, kLargestRules).value_or(""));
    };
    level.gitignore = rules_in(level.path + ".gitignore");
    if (const auto git_dir = git_dir_of(*trees_, trees_->find_after, level.path)) {
      level.exclude = rules_in(*git_dir + "info/exclude");
      level.top = levels_.size();
    }
  }
  levels_.push_back(std::move(level));
}

bool IgnoreRules::is_ignored(bool is_directory) const {
  const std::size_t top = levels_.back().top;
  const std::span<const std::string> names = names_;
  for (std::size_t i = levels_.size(); i-- > top;) {
    if (const auto verdict = levels_[i].gitignore.ignores(names.subspan(i), is_directory))
      return *verdict;
  }
  return levels_[top].exclude.ignores(names.subspan(top), is_directory).value_or(false);
}

bool IgnoreRules::is_tracked(const std::string& path) {
  // The outer repositories count too, since an agent can run `git init` in a tracked directory.
  for (std::size_t top = levels_.back().top;; top = levels_[top - 1].top) {
    const std::string& folder = levels_[top].path;
    const auto [known, is_new] = tracked_.try_emplace(folder);
    if (is_new) {
      add_tracked(*trees_, trees_->find_before, folder, known->second);
      add_tracked(*trees_, trees_->find_after, folder, known->second);
    }
    if (known->second.contains(path.substr(folder.size()))) return true;
    if (top == 0) return false;
  }
}

std::size_t IgnoreRules::ignored_length(const std::string& path) {
  if (levels_.empty()) enter("");
  while (!path.starts_with(levels_.back().path)) levels_.pop_back();
  names_.resize(levels_.size() - 1);
  for (;;) {
    const std::size_t start = levels_.back().path.size();
    const std::size_t slash = path.find('/', start);
    names_.push_back(path.substr(start, slash - start));
    if (slash == std::string::npos) break;
    enter(path.substr(0, slash + 1));
  }
  std::size_t length = levels_.back().ignored_length;
  if (length == 0 && is_ignored(false)) length = path.size();
  return length > 0 && !is_tracked(path) ? length : 0;
}

ObjectFormat object_format_of(const Trees& trees) {
  return format_of(trees, trees.find_before, ".git/");
}

}  // namespace sandfork::diff
