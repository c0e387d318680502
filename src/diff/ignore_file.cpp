#include "diff/ignore_file.hpp"

#include <fnmatch.h>

#include "base/text/strings.hpp"

namespace sandfork::diff {
namespace {

/// A backslash keeps the space after it.
std::string_view without_trailing_spaces(std::string_view line) {
  std::size_t end = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == ' ') continue;
    if (line[i] == '\\') ++i;
    end = i + 1;
  }
  return line.substr(0, end);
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
  // Most patterns are settled by this, which is much faster than `fnmatch`.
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

}  // namespace sandfork::diff
