#include "diff/hunks.hpp"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <vector>

#include "diff/subsequence.hpp"

namespace sandfork::diff {
namespace {

constexpr std::size_t kContext = 3;

/// Each has its line end, unless it is the last and the text has none.
using Lines = std::vector<std::string_view>;

Lines lines_of(std::string_view text) {
  Lines lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
    text.remove_prefix(lines.back().size());
  }
  return lines;
}

/// The lines from `start` up to `end` were replaced.
struct Edit {
  Position start;
  Position end;
};

/// The lines between the two positions that stay, in order.
std::vector<Position> common_lines(const Lines& before, const Lines& after, const Edit& range) {
  if (range.start.before == range.end.before || range.start.after == range.end.after) return {};
  // A line that only one text has cannot be common, and leaving those out makes a rewrite cheap.
  std::unordered_map<std::string_view, std::size_t> numbers;
  std::vector<std::size_t> all_old;
  for (std::size_t i = range.start.before; i < range.end.before; ++i)
    all_old.push_back(numbers.try_emplace(before[i], numbers.size()).first->second);
  std::vector<bool> is_in_both(numbers.size());
  std::vector<std::size_t> new_numbers;
  std::vector<std::size_t> new_indexes;
  for (std::size_t i = range.start.after; i < range.end.after; ++i) {
    const auto found = numbers.find(after[i]);
    if (found == numbers.end()) continue;
    is_in_both[found->second] = true;
    new_numbers.push_back(found->second);
    new_indexes.push_back(i);
  }
  if (new_numbers.empty()) return {};
  std::vector<std::size_t> old_numbers;
  std::vector<std::size_t> old_indexes;
  for (std::size_t i = 0; i < all_old.size(); ++i) {
    if (!is_in_both[all_old[i]]) continue;
    old_numbers.push_back(all_old[i]);
    old_indexes.push_back(range.start.before + i);
  }

  std::vector<Position> common = common_subsequence(old_numbers, new_numbers);
  for (Position& line : common) line = {old_indexes[line.before], new_indexes[line.after]};
  return common;
}

std::vector<Edit> find_edits(const Lines& before, const Lines& after) {
  const auto same =
      static_cast<std::size_t>(std::ranges::mismatch(before, after).in1 - before.begin());
  Edit range{{same, same}, {before.size(), after.size()}};
  while (range.end.before > same && range.end.after > same &&
         before[range.end.before - 1] == after[range.end.after - 1])
    range.end = {range.end.before - 1, range.end.after - 1};

  std::vector<Position> stops = common_lines(before, after, range);
  stops.push_back(range.end);
  std::vector<Edit> edits;
  Position next = range.start;
  for (const Position& stop : stops) {
    if (stop.before > next.before || stop.after > next.after) edits.push_back({next, stop});
    next = {stop.before + 1, stop.after + 1};
  }
  return edits;
}

std::string range_text(std::size_t start, std::size_t end) {
  if (end - start == 1) return std::to_string(end);
  return std::to_string(start == end ? start : start + 1) + "," + std::to_string(end - start);
}

void append_lines(std::string& text, char mark, const Lines& lines, std::size_t start,
                  std::size_t end) {
  for (std::size_t i = start; i < end; ++i) {
    (text += mark) += lines[i];
    if (!lines[i].ends_with('\n')) text += "\n\\ No newline at end of file\n";
  }
}

void append_hunk(std::string& text, const Lines& before, const Lines& after,
                 std::span<const Edit> edits) {
  const Position& first = edits.front().start;
  const Position& last = edits.back().end;
  const std::size_t leading = std::min(kContext, first.before);
  const std::size_t trailing = std::min(kContext, before.size() - last.before);
  text += "@@ -" + range_text(first.before - leading, last.before + trailing) + " +" +
          range_text(first.after - leading, last.after + trailing) + " @@\n";
  std::size_t next = first.before - leading;
  for (const Edit& edit : edits) {
    append_lines(text, ' ', before, next, edit.start.before);
    append_lines(text, '-', before, edit.start.before, edit.end.before);
    append_lines(text, '+', after, edit.start.after, edit.end.after);
    next = edit.end.before;
  }
  append_lines(text, ' ', before, next, next + trailing);
}

}  // namespace

std::string make_hunks(std::string_view before, std::string_view after) {
  const Lines old_lines = lines_of(before);
  const Lines new_lines = lines_of(after);
  const std::vector<Edit> edits = find_edits(old_lines, new_lines);
  std::string text;
  if (before.empty()) text.reserve(after.size() + new_lines.size() + 32);
  for (std::span<const Edit> rest = edits; !rest.empty();) {
    std::size_t count = 1;
    while (count < rest.size() &&
           rest[count].start.before - rest[count - 1].end.before <= 2 * kContext)
      ++count;
    append_hunk(text, old_lines, new_lines, rest.first(count));
    rest = rest.subspan(count);
  }
  return text;
}

}  // namespace sandfork::diff
