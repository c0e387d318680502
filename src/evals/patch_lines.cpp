#include "evals/patch_lines.hpp"

#include <charconv>

#include "base/text.hpp"

namespace sandfork::evals {
namespace {

/// git writes an unusual name as a string literal of C, and puts a tab after one with a space.
std::string unquoted(std::string_view text) {
  constexpr std::string_view kLetters = "abtnvfr";
  constexpr std::string_view kControls = "\a\b\t\n\v\f\r";
  constexpr std::size_t kOctalDigits = 3;
  if (!text.starts_with('"')) return std::string(text.substr(0, text.find('\t')));
  std::string name;
  for (std::size_t i = 1; i + 1 < text.size() && text[i] != '"'; ++i) {
    if (text[i] != '\\') {
      name += text[i];
      continue;
    }
    const std::string_view digits = text.substr(++i, kOctalDigits);
    unsigned char byte = 0;
    if (std::from_chars(digits.begin(), digits.end(), byte, 8).ec == std::errc()) {
      name += static_cast<char>(byte);
      i += kOctalDigits - 1;
    } else {
      const std::size_t letter = kLetters.find(text[i]);
      name += letter == std::string_view::npos ? text[i] : kControls[letter];
    }
  }
  return name;
}

}  // namespace

std::unordered_map<std::string, PatchLines> lines_by_file(std::string_view patch) {
  std::unordered_map<std::string, PatchLines> files;
  std::string path;
  // It is null in a file's header, since a line of a hunk can start with `+++` too.
  PatchLines* file = nullptr;
  for (const std::string_view line : split(patch, '\n')) {
    if (line.starts_with("diff --git ")) {
      file = nullptr;
    } else if (file != nullptr) {
      if (line.starts_with('+')) file->added.push_back(line.substr(1));
      if (line.starts_with('-')) file->removed.push_back(line.substr(1));
    } else if (line.starts_with("--- ") || line.starts_with("+++ ")) {
      const std::string name = unquoted(line.substr(4));
      if (name != "/dev/null") path = name.substr(name.find('/') + 1);
    } else if (line.starts_with("@@")) {
      file = &files[path];
    }
  }
  return files;
}

}  // namespace sandfork::evals
