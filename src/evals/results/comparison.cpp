// Compares each experiment in a run with the baseline, and words the conclusion.
#include <algorithm>

#include <fmt/format.h>

#include <sandfork/evals.hpp>

#include "evals/results/attempt_counts.hpp"
#include "evals/results/result_text.hpp"

namespace sandfork {
namespace {

using namespace evals;

/// Pass rates that are no further apart than this are called alike.
constexpr double kNarrow = 0.05;

/// The attempts of the experiment and of the baseline, at the same evals.
struct Sides {
  std::vector<PassCount> experiment;
  std::vector<PassCount> baseline;

  void add(const PassCount& ours, const PassCount& theirs) {
    experiment.push_back(ours);
    baseline.push_back(theirs);
  }
  Estimate estimate() const { return estimate_difference(experiment, baseline); }
};

enum class Ranking { unclear, better, worse, alike };

Ranking ranking_from(const Interval& interval) {
  if (interval[0] > 0) return Ranking::better;
  if (interval[1] < 0) return Ranking::worse;
  return interval[0] >= -kNarrow && interval[1] <= kNarrow ? Ranking::alike : Ranking::unclear;
}

struct Conclusion {
  Ranking ranking = Ranking::unclear;
  bool could_be_overturned = false;

  bool has_winner() const {
    return !could_be_overturned && (ranking == Ranking::better || ranking == Ranking::worse);
  }
};

/// `least` and `most` are the intervals if the attempts that were left out had all gone against the
/// experiment, or all in its favour.
Conclusion conclusion_from(const Interval& seen, const Interval& least, const Interval& most) {
  const Ranking ranking = ranking_from(seen);
  const bool holds = ranking == Ranking::alike
                         ? least[0] >= -kNarrow && most[1] <= kNarrow
                         : ranking_from(least) == ranking && ranking_from(most) == ranking;
  return {ranking, ranking != Ranking::unclear && !holds};
}

std::string claim_of(const Conclusion& conclusion, const Comparison& result,
                     std::string_view where) {
  const auto say =
      [&](fmt::format_string<const std::string&, const std::string&, std::string_view&> sentence) {
        return fmt::format(sentence, result.experiment, result.baseline, where);
      };
  if (conclusion.could_be_overturned)
    return say(
        "There is no winner between {} and {} {}, because the attempts that were left out could "
        "overturn the result");
  switch (conclusion.ranking) {
    case Ranking::better: return say("{} is better than {} {}");
    case Ranking::worse: return say("{} is worse than {} {}");
    case Ranking::alike: return say("{} and {} are within 5 points of each other {}");
    case Ranking::unclear: break;
  }
  return say("The run does not show whether {} is better or worse than {} {}");
}

std::string points_between(const Interval& interval) {
  return format_points(interval[0]) + " to " + format_points(interval[1]);
}

std::string describe_conclusion(const Conclusion& conclusion, const Comparison& result) {
  std::string text =
      fmt::format("{}: {} points (95% interval {}, over {}).",
                  claim_of(conclusion, result, "on these evals"), format_points(result.difference),
                  points_between(result.interval), count_of(result.evals, "eval"));
  if (result.left_out == 0) return text;
  text += " The comparison leaves out " + count_of(result.left_out, "attempt");
  if (result.difference_range[0] == result.difference_range[1])
    return text + ", which could not change it.";
  return text + ", with which the difference could be from " +
         points_between(result.difference_range) + " points.";
}

void add_pairs(const EvalCounts& ours, const EvalCounts& theirs, bool early_exit,
               Comparison& result) {
  const auto add = [&](const Attempt* our, const Attempt* their) {
    ++result.pairs;
    if (our->verdict != their->verdict)
      ++(our->verdict == Verdict::passed ? result.wins : result.losses);
  };
  if (early_exit) {
    add(ours.graded[0], theirs.graded[0]);
    return;
  }
  for (const Attempt* our : ours.graded) {
    const auto their = std::ranges::lower_bound(theirs.graded, our->number, {}, &Attempt::number);
    if (their != theirs.graded.end() && (*their)->number == our->number) add(our, *their);
  }
}

void conclude(const Estimate& seen, const Estimate& least, const Estimate& most,
              Comparison& result) {
  result.difference = seen.value;
  result.difference_range = {least.value, most.value};
  result.interval = seen.interval;
  const Conclusion here = conclusion_from(seen.interval, least.interval, most.interval);
  result.is_clear = here.has_winner();
  result.could_be_overturned = here.could_be_overturned;
  result.conclusion = describe_conclusion(here, result);

  result.clustered_interval = seen.clustered;
  if (!seen.clustered || !least.clustered || !most.clustered) {
    result.clustered_conclusion = "One eval cannot show which is better on other tasks like it.";
    return;
  }
  const Conclusion elsewhere = conclusion_from(*seen.clustered, *least.clustered, *most.clustered);
  result.is_clear_clustered = elsewhere.has_winner();
  result.clustered_conclusion = fmt::format(
      "{} (95% interval {}, clustered by eval).",
      claim_of(elsewhere, result, "on other tasks like these"), points_between(*seen.clustered));
}

Comparison comparison_of(const RunCounts& counts, const std::string& name,
                         const std::string& baseline) {
  Comparison result{.experiment = name, .baseline = baseline, .left_out = counts.unattributed};
  const ExperimentCounts& experiment = counts.experiments.at(name);
  const ExperimentCounts& other = counts.experiments.at(baseline);
  Sides seen;
  Sides least;
  Sides most;
  for (const auto& [eval, ours] : experiment.evals) {
    if (!other.evals.contains(eval)) continue;
    const EvalCounts& theirs = other.evals.at(eval);
    result.left_out += ours.left_out() + theirs.left_out();
    if (ours.is_excluded || theirs.is_excluded) continue;
    least.add(ours.worst, theirs.best);
    most.add(ours.best, theirs.worst);
    if (ours.graded.empty() || theirs.graded.empty()) continue;
    seen.add(ours.seen, theirs.seen);
    add_pairs(ours, theirs, experiment.early_exit || other.early_exit, result);
    if (const double difference = ours.seen.rate() - theirs.seen.rate(); difference != 0)
      result.differing_evals.push_back({eval, ours.seen.passed, ours.seen.total, theirs.seen.passed,
                                        theirs.seen.total, difference});
  }
  std::ranges::sort(result.differing_evals, {}, [](const EvalDifference& each) {
    return std::pair(-each.difference, std::string_view(each.eval));
  });
  result.evals = seen.experiment.size();
  if (result.evals == 0) {
    result.conclusion = name + " and " + baseline + " have no graded attempts in common.";
    return result;
  }
  if (counts.unattributed == 0) {
    conclude(seen.estimate(), least.estimate(), most.estimate(), result);
  } else {
    constexpr Interval kAny{-1, 1};
    conclude(seen.estimate(), {-1, kAny, kAny}, {1, kAny, kAny}, result);
  }
  if (experiment.scripted || other.scripted) result.conclusion += " The model was scripted.";
  return result;
}

}  // namespace

std::vector<Comparison> compare(const Run& run) {
  std::vector<Comparison> all;
  if (run.baseline.empty()) return all;
  RunCounts counts(run);
  counts.experiments.try_emplace(run.baseline);
  for (const auto& [name, experiment] : counts.experiments) {
    if (name != run.baseline) all.push_back(comparison_of(counts, name, run.baseline));
  }
  return all;
}

}  // namespace sandfork
