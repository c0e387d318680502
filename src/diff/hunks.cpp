#include "diff/hunks.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>

namespace sandfork::diff {
namespace {

constexpr std::size_t kEditsInRound = 1024;
constexpr std::size_t kLeastSteps = std::size_t{1} << 22U;
constexpr std::size_t kStepsForItem = 64;

/// Myers's greedy algorithm, in rounds of a bounded number of edits. libgit2 has it too, but would
/// bring its TLS and SSH libraries into a helper that starts for every snapshot's clean-up.
class MyersSearch {
 public:
  MyersSearch(std::span<const std::size_t> before, std::span<const std::size_t> after)
      : before_(before), after_(after) {}

  std::vector<IndexPair> run() {
    const std::size_t budget = kLeastSteps + (kStepsForItem * (before_.size() + after_.size()));
    IndexPair start;
    while (start.before < before_.size() && start.after < after_.size() && steps_ < budget)
      start = run_round(start);
    return std::move(common_);
  }

 private:
  /// The furthest position that some number of deletions and insertions lead to.
  struct Reach {
    IndexPair end{};
    /// The number of equal items between the last edit and `end`.
    std::size_t matches = 0;
    bool ends_with_deletion = false;

    std::size_t progress() const { return end.before + end.after; }
  };
  /// The reaches of one number of edits, indexed by how many of the edits are deletions.
  using Row = std::vector<std::optional<Reach>>;

  Reach slide(IndexPair from, bool ends_with_deletion) {
    Reach reach{from, 0, ends_with_deletion};
    IndexPair& end = reach.end;
    while (end.before < before_.size() && end.after < after_.size() &&
           before_[end.before] == after_[end.after]) {
      end = {end.before + 1, end.after + 1};
      ++reach.matches;
    }
    steps_ += reach.matches + 1;
    return reach;
  }

  std::optional<Reach> extend(const Row& last, std::size_t deletions) {
    std::optional<IndexPair> by_deletion;
    std::optional<IndexPair> by_insertion;
    if (const auto from = deletions > 0 ? last[deletions - 1] : std::nullopt;
        from && from->end.before < before_.size())
      by_deletion = {from->end.before + 1, from->end.after};
    if (const auto from = deletions < last.size() ? last[deletions] : std::nullopt;
        from && from->end.after < after_.size())
      by_insertion = {from->end.before, from->end.after + 1};
    if (by_deletion && (!by_insertion || by_deletion->before > by_insertion->before))
      return slide(*by_deletion, true);
    return by_insertion ? std::optional(slide(*by_insertion, false)) : std::nullopt;
  }

  /// Adds the matches on the path that leads furthest from `start`, and returns that path's end.
  IndexPair run_round(IndexPair start) {
    std::vector<Row> rows{{slide(start, false)}};
    const auto progress_of = [](const auto& reach) { return reach ? reach->progress() : 0; };
    auto best = rows.back().begin();
    while (rows.size() <= kEditsInRound && progress_of(*best) < before_.size() + after_.size()) {
      Row row(rows.size() + 1);
      for (std::size_t deletions = 0; deletions < row.size(); ++deletions)
        row[deletions] = extend(rows.back(), deletions);
      best = std::ranges::max_element(rows.emplace_back(std::move(row)), {}, progress_of);
    }

    const auto known = std::ssize(common_);
    const IndexPair end = best->value_or(Reach{}).end;
    auto deletions = static_cast<std::size_t>(best - rows.back().begin());
    for (; !rows.empty(); rows.pop_back()) {
      const Reach reach = rows.back()[deletions].value_or(Reach{});
      for (std::size_t back = 1; back <= reach.matches; ++back)
        common_.push_back({reach.end.before - back, reach.end.after - back});
      if (reach.ends_with_deletion) --deletions;
    }
    std::reverse(common_.begin() + known, common_.end());
    return end;
  }

  std::span<const std::size_t> before_;
  std::span<const std::size_t> after_;
  std::vector<IndexPair> common_;
  std::size_t steps_ = 0;
};

constexpr std::size_t kContext = 3;

/// The lines of a text. Each has its line end, unless it is the last and the text has none.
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
  IndexPair start;
  IndexPair end;
};

/// Returns the lines within `range` that both texts keep, in order.
std::vector<IndexPair> common_lines(const Lines& before, const Lines& after, const Edit& range) {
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

  std::vector<IndexPair> common = common_subsequence(old_numbers, new_numbers);
  for (IndexPair& line : common) line = {old_indexes[line.before], new_indexes[line.after]};
  return common;
}

std::vector<Edit> find_edits(const Lines& before, const Lines& after) {
  const auto same =
      static_cast<std::size_t>(std::ranges::mismatch(before, after).in1 - before.begin());
  Edit range{{same, same}, {before.size(), after.size()}};
  while (range.end.before > same && range.end.after > same &&
         before[range.end.before - 1] == after[range.end.after - 1])
    range.end = {range.end.before - 1, range.end.after - 1};

  std::vector<IndexPair> stops = common_lines(before, after, range);
  stops.push_back(range.end);
  std::vector<Edit> edits;
  IndexPair next = range.start;
  for (const IndexPair& stop : stops) {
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
  const IndexPair& first = edits.front().start;
  const IndexPair& last = edits.back().end;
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

std::vector<IndexPair> common_subsequence(std::span<const std::size_t> before,
                                          std::span<const std::size_t> after) {
  return MyersSearch(before, after).run();
}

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
