#include "evals/grading/patch_parser.hpp"

#include <algorithm>

#include "base/text/strings.hpp"

namespace sandfork::evals {
namespace {

bool remove_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool is_octal(char digit) { return digit >= '0' && digit <= '7'; }

/// Undoes the C-style quoting that git gives to an unusual name.
std::string unquoted(std::string_view name) {
  if (!remove_prefix(name, "\"")) return std::string(name);
  constexpr std::string_view kLetters = "abtnvfr";
  std::string plain;
  for (std::size_t i = 0; i < name.size() && name[i] != '"'; ++i) {
    if (name[i] != '\\' || i + 1 == name.size()) {
      plain += name[i];
    } else if (const auto digits = name.substr(++i, 3);
               digits.size() == 3 && std::ranges::all_of(digits, is_octal)) {
      plain += static_cast<char>(std::stoi(std::string(digits), nullptr, 8));
      i += 2;
    } else {
      const std::size_t letter = kLetters.find(name[i]);
      plain += letter == std::string_view::npos ? name[i] : static_cast<char>('\a' + letter);
    }
  }
  return plain;
}

/// `names` is `a/PATH b/PATH`. A path may hold spaces, but the two halves are equally long.
std::string path_in(std::string_view names) {
  const std::string name = unquoted(names.substr(0, names.size() / 2));
  return name.starts_with("a/") ? name.substr(2) : name;
}

void read_header(std::string_view line, PatchFile& file) {
  if (line.starts_with("new file mode ")) {
    file.traits.emplace_back("added");
  } else if (line.starts_with("deleted file mode ")) {
    file.traits.emplace_back("deleted");
  } else if (line == "GIT binary patch" || line.starts_with("Binary files ")) {
    file.traits.emplace_back("binary");
  } else if (remove_prefix(line, "old mode ")) {
    file.traits.push_back("mode " + std::string(line));
  } else if (remove_prefix(line, "new mode ") && !file.traits.empty()) {
    file.traits.back() += " to " + std::string(line);
  } else if (remove_prefix(line, "rename from ")) {
    file.traits.push_back("renamed from " + unquoted(line));
  } else if (remove_prefix(line, "rename to ")) {
    file.path = unquoted(line);
  }
}

/// `line` must follow the file's earlier hunks in the same buffer.
void read_hunk_line(std::string_view line, PatchFile& file) {
  if (line.starts_with('+')) ++file.added;
  if (line.starts_with('-')) ++file.removed;
  file.hunks = {file.hunks.empty() ? line.begin() : file.hunks.begin(), line.end()};
}

}  // namespace

std::vector<PatchFile> files_in_patch(std::string_view patch) {
  std::vector<PatchFile> files;
  // Each line of a hunk starts with a mark, so none of them can be taken for the start of a file.
  for (std::string_view line : split(patch, '\n')) {
    if (remove_prefix(line, "diff --git ")) {
      files.push_back({path_in(line)});
    } else if (remove_prefix(line, "Left out, past 16 MiB: ")) {
      files.push_back({std::string(line), {"not in the patch, which was full"}});
    } else if (files.empty() || line.empty()) {
      continue;
    } else if (line.starts_with("@@") || !files.back().hunks.empty()) {
      read_hunk_line(line, files.back());
    } else {
      read_header(line, files.back());
    }
  }
  return files;
}

}  // namespace sandfork::evals
