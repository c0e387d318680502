#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include <sandfork/evals.hpp>

namespace sandfork {
namespace {

/// Of the normal distribution, for 95%.
constexpr double kZ = 1.959963984540054;

double real(std::size_t count) { return static_cast<double>(count); }
bool is_graded(const Attempt& attempt) {
  return attempt.verdict == Verdict::passed || attempt.verdict == Verdict::failed;
}

Interval wilson(double passed, double total) {
  const double weight = total + (kZ * kZ);
  const double middle = (passed + (kZ * kZ / 2)) / weight;
  const double half = kZ / weight * std::sqrt((passed * (total - passed) / total) + (kZ * kZ / 4));
  return {std::max(0.0, middle - half), std::min(1.0, middle + half)};
}

/// Without bias: 1 less the chance that `k` of those that were made have all failed.
double pass_at(std::size_t k, std::size_t passed, std::size_t total) {
  double all_fail = 1;
  for (std::size_t i = 0; i < k; ++i)
    all_fail *= std::max(0.0, real(total - passed) - real(i)) / real(total - i);
  return 1 - all_fail;
}

/// Two-sided.
double sign_test(std::size_t wins, std::size_t losses) {
  const double total = real(wins + losses);
  double log_chance = -total * std::numbers::ln2;
  double tail = 0;
  for (std::size_t i = 0; i <= std::min(wins, losses); ++i) {
    tail += std::exp(log_chance);
    log_chance += std::log((total - real(i)) / real(i + 1));
  }
  return std::min(1.0, 2 * tail);
}

ExperimentSummary summary_of(const std::string& name, const std::vector<const Attempt*>& attempts) {
  ExperimentSummary summary{name};
  std::map<std::string, std::pair<std::size_t, std::size_t>> by_eval;
  std::vector<double> scores;
  for (const Attempt* attempt : attempts) {
    constexpr std::array kCounts{&ExperimentSummary::passed, &ExperimentSummary::failed,
                                 &ExperimentSummary::errored, &ExperimentSummary::skipped};
    if (attempt->verdict == Verdict::ungraded) continue;
    ++(summary.*kCounts.at(static_cast<std::size_t>(attempt->verdict)));
    summary.usage += attempt->usage();
    summary.scripted = summary.scripted || attempt->scripted();
    if (!is_graded(*attempt)) continue;
    auto& [passed, total] = by_eval[attempt->eval];
    passed += attempt->verdict == Verdict::passed ? 1 : 0;
    ++total;
    summary.mean_duration += attempt->duration;
    if (attempt->score) scores.push_back(*attempt->score);
    for (const std::string& skill : attempt->skills_installed) summary.skills_loaded[skill];
    for (const std::string& skill : attempt->skills_loaded) ++summary.skills_loaded[skill];
  }
  const std::size_t graded = summary.passed + summary.failed;
  if (graded == 0) return summary;
  summary.pass_rate = real(summary.passed) / real(graded);
  summary.interval = wilson(real(summary.passed), real(graded));
  summary.mean_duration /= static_cast<std::int64_t>(graded);
  summary.k = graded;
  for (const auto& [eval, counts] : by_eval) summary.k = std::min(summary.k, counts.second);
  for (const auto& [eval, counts] : by_eval)
    summary.pass_at_k += pass_at(summary.k, counts.first, counts.second);
  summary.pass_at_k /= real(by_eval.size());
  if (!scores.empty())
    summary.mean_score = std::reduce(scores.begin(), scores.end()) / real(scores.size());
  return summary;
}

std::string points(double share) {
  const long rounded = std::lround(100 * share);
  return (rounded > 0 ? "+" : "") + std::to_string(rounded);
}

std::string conclusion_of(const Comparison& result) {
  const std::string& name = result.experiment;
  if (result.pairs == 0)
    return name + " and " + result.baseline + " have no graded attempts in common.";
  const std::string figures =
      points(result.difference) + " points (95% interval " + points(result.interval[0]) + " to " +
      points(result.interval[1]) + "; " + std::to_string(result.wins) + " won and " +
      std::to_string(result.losses) + " lost of " + std::to_string(result.pairs) + " pairs).";
  if (result.is_clear)
    return name + " is " + (result.difference > 0 ? "better" : "worse") + " than " +
           result.baseline + " on these evals: " + figures;
  const bool is_narrow = result.interval[0] >= -0.05 && result.interval[1] <= 0.05;
  if (is_narrow)
    return name + " and " + result.baseline +
           " are within 5 points of each other on these evals: " + figures;
  return "Too few attempts to tell whether " + name + " is better or worse than " +
         result.baseline + ": " + figures;
}

void estimate(Comparison& result) {
  if (result.pairs > 0) {
    const double total = real(result.pairs) + 2;
    const double won = (real(result.wins) + 1) / total;
    const double lost = (real(result.losses) + 1) / total;
    const double half = kZ * std::sqrt((won + lost - ((won - lost) * (won - lost))) / total);
    result.difference = (real(result.wins) - real(result.losses)) / real(result.pairs);
    result.interval = {std::max(-1.0, won - lost - half), std::min(1.0, won - lost + half)};
    result.is_clear = (result.interval[0] > 0 || result.interval[1] < 0) &&
                      sign_test(result.wins, result.losses) < 0.05;
  }
  result.conclusion = conclusion_of(result);
}

std::map<std::string, std::vector<const Attempt*>> by_experiment(const Run& run) {
  std::map<std::string, std::vector<const Attempt*>> groups;
  for (const Attempt& attempt : run.attempts) groups[attempt.experiment].push_back(&attempt);
  return groups;
}

}  // namespace

std::vector<ExperimentSummary> summarize(const Run& run) {
  std::vector<ExperimentSummary> all;
  for (const auto& [name, attempts] : by_experiment(run)) all.push_back(summary_of(name, attempts));
  return all;
}

std::vector<Comparison> compare(const Run& run) {
  std::vector<Comparison> all;
  if (run.baseline.empty()) return all;
  auto groups = by_experiment(run);
  std::map<std::pair<std::string, std::size_t>, Verdict> baseline;
  for (const Attempt* attempt : groups[run.baseline]) {
    if (is_graded(*attempt)) baseline[{attempt->eval, attempt->number}] = attempt->verdict;
  }
  groups.erase(run.baseline);
  for (const auto& [name, attempts] : groups) {
    Comparison& result = all.emplace_back(Comparison{name, run.baseline});
    for (const Attempt* attempt : attempts) {
      const auto other = baseline.find({attempt->eval, attempt->number});
      if (other == baseline.end() || !is_graded(*attempt)) continue;
      ++result.pairs;
      if (attempt->verdict != other->second)
        ++(attempt->verdict == Verdict::passed ? result.wins : result.losses);
    }
    estimate(result);
    if (std::ranges::any_of(attempts, &Attempt::scripted))
      result.conclusion += " The model was scripted.";
  }
  return all;
}

}  // namespace sandfork
