#include "evals/core/verdict.hpp"

#include <algorithm>
#include <ranges>

#include "base/json/json.hpp"
#include "base/text/strings.hpp"

namespace sandfork::evals {
namespace {

/// Says why the agent's work ended early, or returns "" if the agent finished.
std::string describe_ending(const Attempt& attempt) {
  if (attempt.ended_by == Ending::none) return "";
  for (const Turn& turn : std::views::reverse(attempt.turns)) {
    if (attempt.ended_by != Ending::unanswered && turn.status == TurnStatus::failed) {
      const std::string error = turn.error();
      return error.substr(0, error.find('\n'));
    }
    for (const Event& event : turn.events) {
      if (attempt.ended_by == Ending::unanswered && event.type == Event::Type::input_requested)
        return "the agent asked " + quote(event.text) + ", and there is no answer to that";
    }
  }
  return "";
}

std::string headline_of(const CheckResult& check) {
  const bool has_judges_score = !check.question.empty() && check.verdict != Verdict::errored;
  return check.label + ": " +
         (has_judges_score ? "it scored " + Json(check.score).dump() + "; " : "") +
         check.reason.substr(0, check.reason.find('\n'));
}

}  // namespace

void set_failed(const std::string& reason, Attempt& attempt) {
  const std::string ending = describe_ending(attempt);
  attempt.verdict = Verdict::failed;
  attempt.reason = ending + (ending.empty() || reason.empty() ? "" : "; then ") + reason;
}

void set_verdict(std::vector<CheckResult> results, Attempt& attempt) {
  attempt.checks = std::move(results);
  const std::vector<CheckResult>& checks = attempt.checks;
  attempt.verdict = checks.empty() ? Verdict::ungraded : Verdict::passed;
  attempt.reason.clear();
  const auto errored = std::ranges::find(checks, Verdict::errored, &CheckResult::verdict);
  double points = 0;
  double weights = 0;
  for (const CheckResult& check : checks) {
    points += check.score * check.weight.value_or(0);
    weights += check.weight.value_or(0);
  }
  if (weights > 0) attempt.score = points / weights;
  if (errored != checks.end()) attempt.score.reset();

  const bool has_gate =
      std::ranges::any_of(checks, [](const CheckResult& check) { return !check.weight; });
  const auto deciding = std::ranges::find_if(checks, [&](const CheckResult& check) {
    return check.verdict == Verdict::failed && (!check.weight || !has_gate);
  });
  if (deciding != checks.end()) {
    set_failed(headline_of(*deciding), attempt);
  } else if (attempt.ended_by == Ending::unanswered ||
             (attempt.ended_by != Ending::none && checks.empty())) {
    set_failed("", attempt);
  } else if (errored != checks.end()) {
    attempt.verdict = Verdict::errored;
    attempt.reason = headline_of(*errored);
  }
}

}  // namespace sandfork::evals
