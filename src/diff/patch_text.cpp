#include "diff/patch_text.hpp"

#include <algorithm>
#include <map>
#include <vector>

namespace sandfork::diff {
namespace {

constexpr std::string_view kHeader = "diff --git ";
/// Less room than this cannot show anything useful of a file.
constexpr std::size_t kLeastShare = 600;
/// The room that is kept for a line that says what is not shown.
constexpr std::size_t kNoteSize = 200;

/// Finds the first line from `from` on that starts with `start`, or returns the text's size.
std::size_t find_line(std::string_view text, std::string_view start, std::size_t from = 0) {
  for (std::size_t at = text.find(start, from); at != std::string_view::npos;
       at = text.find(start, at + 1)) {
    if (at == 0 || text[at - 1] == '\n') return at;
  }
  return text.size();
}

/// Splits a patch into one section for each file, and drops any text before the first.
std::vector<std::string_view> sections_of(std::string_view patch) {
  std::vector<std::string_view> sections;
  for (std::size_t start = find_line(patch, kHeader); start < patch.size();) {
    const std::size_t end = find_line(patch, kHeader, start + 1);
    sections.push_back(patch.substr(start, end - start));
    start = end;
  }
  return sections;
}

/// Returns a section's path as its header spells it. The header names it twice, so half is enough.
std::string_view path_of(std::string_view section) {
  std::string_view names = section.substr(0, section.find('\n')).substr(kHeader.size());
  names = names.substr(0, names.size() / 2);
  if (names.size() > 2 && names.starts_with('"')) names = names.substr(1, names.size() - 2);
  return names.substr(std::min<std::size_t>(2, names.size()));
}

/// Returns the first `size` bytes at most. They end with a whole line if that wastes little, and
/// otherwise with a whole character.
std::string_view start_of(std::string_view text, std::size_t size) {
  if (text.size() <= size) return text;
  const std::size_t line_end = text.substr(0, size).rfind('\n');
  if (line_end != std::string_view::npos && line_end >= size * 3 / 4)
    return text.substr(0, line_end + 1);
  while (size > 0 && (static_cast<unsigned char>(text[size]) & 0xc0U) == 0x80U) --size;
  return text.substr(0, size);
}

std::string shortened(std::string_view text, std::size_t room) {
  if (text.size() <= room) return std::string(text);
  constexpr std::string_view kMark = "[The rest is not shown.]\n";
  if (room <= kMark.size()) return "";
  std::string start(start_of(text, room - kMark.size() - 1));
  if (!start.ends_with('\n')) start += '\n';
  return start.append(kMark);
}

/// The sections of a patch, arranged as their paths are.
class SectionTree {
 public:
  void add(std::string_view section) {
    // This depth bounds the recursion. Deeper files share the room of their ancestor.
    constexpr int kDeepest = 32;
    std::string_view rest = path_of(section);
    SectionTree* node = this;
    for (int depth = 0;; ++depth) {
      node->size_ += section.size();
      ++node->files_;
      if (rest.empty()) break;
      const std::size_t slash = depth < kDeepest ? rest.find('/') : std::string_view::npos;
      const std::string_view name = rest.substr(0, std::min(slash, rest.size() - 1) + 1);
      rest.remove_prefix(name.size());
      node = &node->children_[name];
    }
    node->text_ += section;
  }

  std::size_t size() const { return size_; }

  // NOLINTNEXTLINE(misc-no-recursion): bounded by `add`.
  std::string show(std::size_t room) const {
    if (children_.empty()) return shortened(text_, room);
    std::vector<Branch> queue;
    queue.reserve(children_.size());
    for (const auto& [name, child] : children_) queue.push_back({name, &child});
    std::ranges::sort(queue, {},
                      [](const Branch& child) { return std::pair(child.tree->size_, child.name); });
    const std::string note = drop_those_without_room(queue, room);
    room -= note.size();

    // The smallest children go first, so that what they leave of their shares goes to the others.
    std::map<std::string_view, std::string> shown;
    std::size_t waiting = queue.size();
    for (const Branch& child : queue) {
      const std::size_t fair = std::max(room / waiting--, std::min(room, child.least()));
      room -= (shown[child.name] = child.tree->show(fair)).size();
    }
    std::string text;
    for (const auto& each : shown) text += each.second;
    return text + note;
  }

 private:
  struct Branch {
    std::string_view name;
    const SectionTree* tree;

    std::size_t least() const { return std::min(tree->size_, kLeastShare); }
  };

  /// Drops the largest children until the rest fit. Returns a note about them, if that fits too.
  static std::string drop_those_without_room(std::vector<Branch>& queue, std::size_t room) {
    std::size_t needed = 0;
    for (const Branch& child : queue) needed += child.least();
    if (needed <= room || queue.size() == 1) return "";
    std::size_t files = 0;
    std::string_view example;
    for (; queue.size() > 1 && needed + kNoteSize > room; queue.pop_back()) {
      needed -= queue.back().least();
      files += queue.back().tree->files_;
      example = queue.back().name;
    }
    const std::string note = "[Files of this folder that are not shown: " + std::to_string(files) +
                             ", such as " + std::string(start_of(example, kNoteSize / 2)) + "]\n";
    return note.size() <= room ? note : "";
  }

  std::map<std::string_view, SectionTree> children_;
  std::string text_;
  std::size_t size_ = 0;
  std::size_t files_ = 0;
};

bool is_addition(std::string_view section) {
  return section.substr(section.find('\n') + 1).starts_with("new file mode ");
}

}  // namespace

std::string without_binary_data(std::string_view patch) {
  std::string text;
  for (std::size_t at = 0; at < patch.size();) {
    const std::size_t data = find_line(patch, "GIT binary patch\n", at);
    text += patch.substr(at, data - at);
    if (data < patch.size()) text += "Binary files differ\n";
    at = find_line(patch, kHeader, data);
  }
  return text;
}

std::string changes_for_judge(const Attempt& attempt, std::size_t most_bytes) {
  const std::string patch = without_binary_data(attempt.patch);
  const std::string ignored_patch = without_binary_data(attempt.ignored_patch);
  SectionTree edits;
  SectionTree additions;
  for (const std::string_view section : sections_of(patch))
    (is_addition(section) ? additions : edits).add(section);
  for (const std::string_view section : sections_of(ignored_patch)) edits.add(section);

  std::string note = attempt.left_out_of_patch.empty() ? patch.substr(0, find_line(patch, kHeader))
                                                       : attempt.left_out_of_patch;
  if (!ignored_patch.empty())
    note.insert(0, "Edits to ignored files that were there at the start are shown all the same.\n");
  std::string text = shortened(note, most_bytes / 8);
  const std::size_t room = most_bytes - text.size();
  text += edits.show(room - std::min(additions.size(), room / 4));
  return text + additions.show(most_bytes - text.size());
}

}  // namespace sandfork::diff
