// This is Myers's greedy algorithm, in rounds of a bounded number of edits. libgit2 has it too, but
// would bring its TLS and SSH libraries into a helper that starts for every snapshot's clean-up.
#include "diff/subsequence.hpp"

#include <algorithm>
#include <optional>

namespace sandfork::diff {
namespace {

constexpr std::size_t kEditsInRound = 1024;
constexpr std::size_t kLeastSteps = std::size_t{1} << 22U;
constexpr std::size_t kStepsForItem = 64;

class Search {
 public:
  Search(std::span<const std::size_t> before, std::span<const std::size_t> after)
      : before_(before), after_(after) {}

  std::vector<Position> run() {
    const std::size_t budget = kLeastSteps + (kStepsForItem * (before_.size() + after_.size()));
    Position start;
    while (start.before < before_.size() && start.after < after_.size() && steps_ < budget)
      start = run_round(start);
    return std::move(common_);
  }

 private:
  /// The furthest that some number of deletions and insertions lead.
  struct Reach {
    Position end{};
    /// The number of equal items between the last edit and `end`.
    std::size_t matches = 0;
    bool ends_with_deletion = false;

    std::size_t progress() const { return end.before + end.after; }
  };
  /// Those of one number of edits, by how many of the edits are deletions.
  using Row = std::vector<std::optional<Reach>>;

  Reach slide(Position from, bool ends_with_deletion) {
    Reach reach{from, 0, ends_with_deletion};
    Position& end = reach.end;
    while (end.before < before_.size() && end.after < after_.size() &&
           before_[end.before] == after_[end.after]) {
      end = {end.before + 1, end.after + 1};
      ++reach.matches;
    }
    steps_ += reach.matches + 1;
    return reach;
  }

  std::optional<Reach> extend(const Row& last, std::size_t deletions) {
    std::optional<Position> by_deletion;
    std::optional<Position> by_insertion;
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

  /// Adds the matches on the way that leads furthest from `start`, and returns its end.
  Position run_round(Position start) {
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
    const Position end = best->value_or(Reach{}).end;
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
  std::vector<Position> common_;
  std::size_t steps_ = 0;
};

}  // namespace

std::vector<Position> common_subsequence(std::span<const std::size_t> before,
                                         std::span<const std::size_t> after) {
  return Search(before, after).run();
}

}  // namespace sandfork::diff
