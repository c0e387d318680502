// Explains a gate that fails only because the agent's changes outside the workspace stayed behind.
#include <algorithm>
#include <set>

#include "base/text/strings.hpp"
#include "base/wait.hpp"
#include "evals/core/matcher.hpp"
#include "evals/grading/grading_sandbox.hpp"

namespace sandfork::evals {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<std::string>;

constexpr std::size_t kMostShown = 10;
// The search only explains a verdict, so it must not hold up the run.
constexpr int kMostTries = 30;
constexpr std::chrono::minutes kLongestSearch{1};

/// Whether the path is one that the built-in agents write in every turn, and that no test reads.
bool is_agents_own_state(const std::string& path) {
  constexpr std::array kPatterns{"/opt/sandfork",    "/tests",       "/solution", "*/.claude",
                                 "*/.claude.json*",  "*/.codex",     "*/.bub",    "/tmp/claude-*",
                                 "*/.cache/claude*", "*/__pycache__"};
  return std::ranges::any_of(kPatterns, [&](const char* each) { return matches_glob(each, path); });
}

/// Returns the changed paths that were not carried over. A new or deleted folder is listed once.
Paths changes_left_behind(const Paths& carried, const StartPoint& start, const Attempt& attempt,
                          const std::stop_token& stop) {
  const Provider& provider = start.environment.provider;
  if (!provider.capabilities().supports(Capability::diff)) return {kWholeMachine};
  Paths paths;
  for (const Change& change :
       provider.diff(attempt.turns.back().snapshot, {.since = start.snapshot, .stop = stop})) {
    const bool is_covered = is_within_any(carried, change.path) ||
                            (!paths.empty() && is_within_any({paths.back()}, change.path));
    const bool stands_for_others =
        change.type == FileType::directory && change.kind == Change::Kind::modified;
    if (!is_covered && !stands_for_others && !is_agents_own_state(change.path))
      paths.push_back(change.path);
  }
  return paths;
}

/// Replaces the deepest paths with their folders until few are left.
Paths condensed(Paths paths) {
  const auto depth_of = [](const fs::path& path) { return std::ranges::distance(path); };
  while (paths.size() > kMostShown) {
    const auto deepest = depth_of(std::ranges::max(paths, {}, depth_of));
    std::set<std::string> shorter;
    for (const fs::path path : paths)
      shorter.insert(depth_of(path) == deepest ? path.parent_path() : path);
    paths.assign(shorter.begin(), shorter.end());
  }
  return paths;
}

class PathSearch {
 public:
  PathSearch(const Paths& carried, const Recheck& recheck)
      : carried_(&carried), recheck_(&recheck) {}

  /// Drops ever smaller groups of the paths, for as long as that gate still passes without them.
  Paths needed_by(std::size_t gate, Paths paths) {
    for (std::size_t size = (paths.size() + 1) / 2;; size = (size + 1) / 2) {
      for (std::size_t first = 0; first < paths.size() && may_go_on();) {
        Paths fewer = paths;
        const auto position = [&](std::size_t index) {
          return fewer.begin() + static_cast<std::ptrdiff_t>(std::min(index, fewer.size()));
        };
        fewer.erase(position(first), position(first + size));
        // The gate has already failed with no paths. Trying that again at the end shows if it is
        // flaky.
        if ((!fewer.empty() || size == 1) && passes_with(gate, fewer)) {
          paths = std::move(fewer);
        } else {
          first += size;
        }
      }
      if (size <= 1 || !may_go_on()) return paths;
    }
  }

 private:
  bool may_go_on() const { return tries_ < kMostTries && !has_passed(deadline_); }

  bool passes_with(std::size_t gate, Paths paths) {
    ++tries_;
    paths.insert(paths.end(), carried_->begin(), carried_->end());
    return (*recheck_)(paths, gate).at(gate).verdict == Verdict::passed;
  }

  const Paths* carried_;
  const Recheck* recheck_;
  int tries_ = 0;
  Deadline deadline_ = deadline_after(kLongestSearch);
};

}  // namespace

void explain_failures(const std::vector<std::size_t>& failed, const Paths& carried,
                      const StartPoint& start, const Recheck& recheck, Attempt& attempt,
                      const std::stop_token& stop) {
  if (failed.empty() || is_within_any(carried, kWholeMachine) ||
      attempt.turns.back().snapshot.empty())
    return;
  const Paths left_behind = changes_left_behind(carried, start, attempt, stop);
  if (left_behind.empty()) return;
  const std::vector<CheckResult> on_whole = recheck({kWholeMachine}, failed.back());
  PathSearch search(carried, recheck);
  for (const std::size_t gate : failed) {
    if (on_whole.at(gate).verdict != Verdict::passed) continue;
    CheckResult& check = attempt.checks.at(gate);
    check.outside_changes = condensed(search.needed_by(gate, left_behind));
    if (check.outside_changes.empty())
      attempt.flags.push_back("The check " + quote(check.label) +
                              " failed, and then passed on the same files, so it is flaky.");
  }
}

}  // namespace sandfork::evals
