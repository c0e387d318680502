#include "diff/ignore_rules.hpp"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include <climits>

#include "base/text/strings.hpp"

namespace sandfork::diff {
namespace {

/// Removes the spaces at the end of a line, except one that a backslash escapes.
std::string_view without_trailing_spaces(std::string_view line) {
  std::size_t end = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == ' ') continue;
    if (line[i] == '\\') ++i;
    end = i + 1;
  }
  return line.substr(0, end);
}

/// The paths in git's index file, which gitformat-index(5) describes.
struct GitIndex {
  /// An agent may have written the file. What follows any damage in it is left out.
  static GitIndex parse(std::string_view bytes, ObjectFormat format);

  std::vector<std::string> paths{};
  /// If the index is split, this names the file beside it that has the other paths.
  std::string shared_file{};
};

/// Version 4 can spell a long path in a few bytes, so the file's size does not bound the paths'.
constexpr std::size_t kMostPathBytes = std::size_t{256} << 20U;

/// Reads the fields of an index. Past the end, it gives zeros and empty texts.
class IndexReader {
 public:
  explicit IndexReader(std::string_view bytes) : rest_(bytes) {}

  std::size_t left() const { return rest_.size(); }

  std::string_view take(std::size_t count) {
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(bytes.size());
    return bytes;
  }

  std::size_t number(std::size_t width) {
    std::size_t value = 0;
    for (const char byte : take(width)) value = (value << 8U) | static_cast<unsigned char>(byte);
    return value;
  }

  /// Reads a number with seven bits in each byte, as git writes offsets in a pack.
  std::size_t offset() {
    std::size_t byte = number(1);
    std::size_t value = byte & 0x7fU;
    while ((byte & 0x80U) != 0) {
      byte = number(1);
      value = ((value + 1) << 7U) | (byte & 0x7fU);
    }
    return value;
  }

  std::string_view up_to_nul() {
    const std::string_view text = take(rest_.find('\0'));
    take(1);
    return text;
  }

 private:
  std::string_view rest_;
};

/// Reads an entry into `path`, which holds the previous one. Returns false if the entry is damaged.
bool read_entry(IndexReader& reader, std::size_t version, std::size_t hash_size,
                std::string& path) {
  constexpr std::size_t kStatSize = 40;
  constexpr std::size_t kHasMoreFlags = 0x4000;
  const std::size_t start = reader.left();
  reader.take(kStatSize + hash_size);
  if ((reader.number(2) & kHasMoreFlags) != 0) reader.take(2);
  const std::size_t dropped = version == 4 ? reader.offset() : path.size();
  if (dropped > path.size()) return false;
  path.resize(path.size() - dropped);
  path += reader.up_to_nul();
  if (version != 4) reader.take((8 - ((start - reader.left()) % 8)) % 8);
  return reader.left() >= hash_size && path.size() < PATH_MAX;
}

GitIndex GitIndex::parse(std::string_view bytes, ObjectFormat format) {
  const std::size_t hash_size = format == ObjectFormat::sha1 ? 20 : 32;
  IndexReader reader(bytes);
  GitIndex index;
  if (reader.take(4) != "DIRC") return index;
  const std::size_t version = reader.number(4);
  std::string path;
  std::size_t path_bytes = 0;
  for (std::size_t left = reader.number(4); left > 0; --left) {
    if (!read_entry(reader, version, hash_size, path) || path_bytes > kMostPathBytes) return index;
    path_bytes += index.paths.emplace_back(path).size();
  }
  while (reader.left() > hash_size) {
    const std::string_view name = reader.take(4);
    const std::string_view data = reader.take(reader.number(4));
    if (name == "link") index.shared_file = "sharedindex." + to_hex(data.substr(0, hash_size));
  }
  return index;
}

/// Every pattern is tried on every path, so an ignore file that is larger than this is not read.
constexpr std::uint64_t kLargestRules = std::uint64_t{256} << 10U;
constexpr std::uint64_t kLargestIndex = std::uint64_t{256} << 20U;

/// Returns the git directory of the repository whose top is `folder`, if there is one. Both paths
/// are empty or end with `/`.
std::optional<std::string> git_dir_of(const Trees& trees, const Trees::Finder& find,
                                      const std::string& folder) {
  const std::string path = folder + ".git";
  const auto entry = find(path);
  if (!entry) return std::nullopt;
  if (S_ISDIR(entry->mode)) return path + "/";
  // In a submodule, `.git` is a file that names the git directory.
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

IgnoreFile::IgnoreFile(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  for (std::string_view line : split(text, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!line.starts_with('#')) add(without_trailing_spaces(line.substr(0, line.find('\0'))));
  }
}

void IgnoreFile::add(std::string_view line) {
  Pattern pattern{.is_negated = line.starts_with('!'), .needs_directory = line.ends_with('/')};
  if (pattern.is_negated) line.remove_prefix(1);
  if (pattern.needs_directory) line.remove_suffix(1);
  pattern.is_anchored = line.find('/') != std::string_view::npos;
  if (line.starts_with('/')) line.remove_prefix(1);
  if (line.empty()) return;
  for (const std::string_view part : split(line, '/')) {
    const bool is_stars = part.size() > 1 && part.find_first_not_of('*') == std::string_view::npos;
    pattern.globs.push_back({std::string(part), part.size() - (part.find_last_of("*?[]\\") + 1),
                             pattern.is_anchored && is_stars});
  }
  // At the end, `**` stands for one part or more.
  if (pattern.globs.back().spans_parts) pattern.globs.push_back({"*"});
  patterns_.push_back(std::move(pattern));
}

bool IgnoreFile::Glob::matches(const std::string& name) const {
  // Comparing the plain suffix settles most patterns, and is much faster than `fnmatch`.
  if (plain_length == text.size()) return name == text;
  return name.ends_with(std::string_view(text).substr(text.size() - plain_length)) &&
         ::fnmatch(text.c_str(), name.c_str(), 0) == 0;
}

bool IgnoreFile::Pattern::matches(std::span<const std::string> names) const {
  if (!is_anchored) return globs[0].matches(names.back());
  // After a mismatch, the latest `**` takes one more part. No earlier one needs to.
  std::optional<std::pair<std::size_t, std::size_t>> retry;
  std::size_t glob = 0;
  for (std::size_t name = 0; name < names.size();) {
    if (glob < globs.size() && globs[glob].spans_parts) {
      retry = {++glob, name};
    } else if (glob < globs.size() && globs[glob].matches(names[name])) {
      ++glob;
      ++name;
    } else if (retry) {
      glob = retry->first;
      name = ++retry->second;
    } else {
      return false;
    }
  }
  return glob == globs.size();
}

std::optional<bool> IgnoreFile::ignores(std::span<const std::string> names,
                                        bool is_directory) const {
  for (std::size_t i = patterns_.size(); i-- > 0;) {
    const Pattern& pattern = patterns_[i];
    if ((is_directory || !pattern.needs_directory) && pattern.matches(names))
      return !pattern.is_negated;
  }
  return std::nullopt;
}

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
