#include "evals/results/result_text.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "agents/core/event_json.hpp"
#include "base/json/json.hpp"
#include "base/text/strings.hpp"
#include "evals/results/attempt_counts.hpp"

namespace sandfork::evals {
namespace {

/// Formats `value` with at least these decimals, and with more if it would read as 0 or `whole`.
std::string format_exactly(double value, int decimals, double whole) {
  constexpr int kMostDecimals = 6;
  const auto is_extreme = [&](double number) { return number == 0 || number == whole; };
  const double size = std::abs(value);
  if (is_extreme(size)) return fmt::format("{:.{}f}", value == 0 ? 0 : value, decimals);
  for (; decimals <= kMostDecimals; ++decimals) {
    const double scale = std::pow(10, decimals);
    const double rounded = std::round(size * scale) / scale;
    if (!is_extreme(rounded))
      return fmt::format("{:.{}f}", std::copysign(rounded, value), decimals);
  }
  const double step = std::pow(10, -kMostDecimals);
  const double nearest = size < step ? step : whole + std::copysign(step, size - whole);
  return fmt::format("{:.{}f}", std::copysign(nearest, value), kMostDecimals);
}

std::string format_bytes(std::uint64_t bytes) {
  const double mebibytes = static_cast<double>(bytes) / (1U << 20U);
  return mebibytes < 1024 ? fmt::format("{:.4g} MiB", mebibytes)
                          : fmt::format("{:.4g} GiB", mebibytes / 1024);
}

/// Returns a phrase that can follow "the agent", or a number of attempts.
std::string_view phrase_for(Ending ending) {
  switch (ending) {
    case Ending::none: break;
    case Ending::time: return "ran out of time";
    case Ending::memory: return "ran out of memory";
    case Ending::disk: return "ran out of disk";
    case Ending::output: return "wrote too much output";
    case Ending::context: return "ran out of context";
    case Ending::refusal: return "got a refusal from the model";
    case Ending::crash: return "crashed";
    case Ending::exit_status: return "exited with a status other than 0";
    case Ending::gave_up: return "gave up";
    case Ending::unanswered: return "asked a question that had no answer";
    case Ending::outage: return "hit an outage of the model's API";
    case Ending::fault: return "hit an outside fault";
    case Ending::interrupted: return "got interrupted";
  }
  return "finished";
}

std::string explain_left_out(const ExperimentSummary& summary) {
  std::vector<std::string> kinds;
  for (const auto& [count, kind] : {std::pair(summary.errored, "errored"),
                                    {summary.skipped, "skipped"},
                                    {summary.ungraded, "not graded"},
                                    {summary.missing, "never made"}}) {
    if (count > 0) kinds.push_back(fmt::format("{} {}", count, kind));
  }
  const std::string what = fmt::format(
      "{} of {} ({})", summary.left_out,
      count_of(summary.passed + summary.failed + summary.left_out, "attempt"), join(kinds, ", "));
  if (!summary.pass_rate)
    return "There is no pass rate, because every attempt is left out (" + join(kinds, ", ") + ").";
  const auto [least, most] = summary.pass_rate_range;
  return "The pass rate leaves out " + what + "." +
         (least == most ? ""
                        : fmt::format(" With every attempt graded, it could be from {} to {}.",
                                      format_percent(least), format_percent(most)));
}

std::string explain_endings(const ExperimentSummary& summary) {
  std::vector<std::string> kinds;
  std::size_t total = 0;
  for (const auto& [name, count] : summary.endings) {
    const Ending ending = agents::enum_named(name, Ending::interrupted).value_or(Ending::none);
    kinds.push_back(fmt::format("{} {}", count, phrase_for(ending)));
    total += count;
  }
  return count_of(total, "attempt") + " ended early: " + join(kinds, ", ") + ".";
}

std::string explain_ending(const Attempt& attempt) {
  std::string text = fmt::format("The agent {}", phrase_for(attempt.ended_by));
  if (attempt.ended_by == Ending::memory && attempt.limits.memory)
    text += " (its limit was " + format_bytes(*attempt.limits.memory) + ")";
  if (attempt.ended_by == Ending::disk && attempt.limits.disk)
    text += " (its limit was " + format_bytes(*attempt.limits.disk) + ")";
  return text + (attempt.is_graded() ? ", and was graded on what it left." : ".");
}

std::string as_sentence(std::string_view text) {
  return std::string(trimmed(text)) + (trimmed(text).ends_with('.') ? "" : ".");
}

}  // namespace

std::string format_percent(double share) { return format_exactly(100 * share, 0, 100) + "%"; }

std::string format_points(double difference) {
  return (difference > 0 ? "+" : "") + format_exactly(100 * difference, 0, 100);
}

std::string format_score(double score) { return format_exactly(score, 2, 1); }

std::string format_cost(double dollars) {
  return "$" + format_exactly(dollars, dollars < 1 ? 3 : 2, 0);
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string_view label_of(Verdict verdict) {
  return verdict == Verdict::ungraded ? "not graded" : to_string(verdict);
}

std::string describe_limits(const Limits& limits) {
  std::vector<std::string> parts;
  if (limits.cpus)
    parts.push_back(fmt::format("{:g} CPU{}", *limits.cpus, *limits.cpus == 1 ? "" : "s"));
  if (limits.memory) parts.push_back(format_bytes(*limits.memory) + " of memory");
  if (limits.disk) parts.push_back(format_bytes(*limits.disk) + " of disk");
  if (limits.pids) parts.push_back(fmt::format("{} processes", *limits.pids));
  return join(parts, ", ");
}

std::vector<std::string> notes_on(const ExperimentSummary& summary) {
  std::vector<std::string> notes;
  if (summary.left_out > 0) notes.push_back(explain_left_out(summary));
  if (summary.pass_rate && summary.early_exit) {
    notes.emplace_back(
        "With early_exit, the pass rate counts only the first attempt at each eval.");
  } else if (summary.pass_rate &&
             format_percent(*summary.pass_rate) !=
                 format_percent(PassCount{summary.counted_passed, summary.counted}.rate())) {
    notes.emplace_back(
        "Each eval weighs the same in the pass rate, though some have fewer graded attempts.");
  }
  if (!summary.endings.empty()) notes.push_back(explain_endings(summary));
  if (summary.flagged_passes > 0)
    notes.push_back(count_of(summary.flagged_passes, "attempt") +
                    " passed with a flag, which means that the agent may have swayed the checks.");
  if (summary.retried > 0)
    notes.push_back(count_of(summary.retried, "attempt") + " had to be retried after an error.");
  return notes;
}

std::vector<std::string> notes_on(const Attempt& attempt) {
  std::vector<std::string> notes;
  if (attempt.earlier_verdict && has_changed_verdict(attempt))
    notes.push_back(fmt::format("The verdict changed from {} to {}.",
                                label_of(*attempt.earlier_verdict), label_of(attempt.verdict)));
  if (attempt.ended_by != Ending::none) notes.push_back(explain_ending(attempt));
  for (const std::string& flag : attempt.flags) notes.push_back("Flagged: " + as_sentence(flag));
  std::set<std::string> outside;
  for (const CheckResult& check : attempt.checks)
    outside.insert(check.outside_changes.begin(), check.outside_changes.end());
  if (!outside.empty()) notes.push_back(explain_outside_changes({outside.begin(), outside.end()}));
  for (std::size_t i = 0; i < attempt.retried.size(); ++i)
    notes.push_back(
        fmt::format("Try {} errored and was retried: {}", i + 1, as_sentence(attempt.retried[i])));
  if (!attempt.continued_attempt.empty())
    notes.push_back(fmt::format("It continues the attempt {} from the snapshot {}.",
                                attempt.continued_attempt, attempt.continued_from));
  return notes;
}

std::string explain_outside_changes(const std::vector<std::string>& paths) {
  constexpr std::size_t kMostPaths = 10;
  const auto shown = std::span(paths).first(std::min(paths.size(), kMostPaths));
  std::vector<std::string> quoted;
  for (const std::string& path : shown) quoted.push_back(Json(path).dump());
  return fmt::format(
      "A gate passes only with the agent's changes outside the workspace, which grading does not "
      "carry over: {}{}. To allow them, add `[grading]` to eval.toml with `carry = [{}]`, or with "
      "`carry = \"/\"` for the whole machine. Or install what the checks need, with "
      "`setup = \"COMMAND\"` in `[grading]` or in `prepare`.",
      join(shown, ", "),
      paths.size() > shown.size() ? fmt::format(" and {} more", paths.size() - shown.size()) : "",
      join(quoted, ", "));
}

std::string reason_beside_output(const CheckResult& check) {
  const bool has_output = !check.out.empty() || !check.err.empty();
  return has_output ? check.reason.substr(0, check.reason.find('\n')) : check.reason;
}

std::vector<std::string> commands_to_open(const Attempt& attempt) {
  if (attempt.turns.empty()) return {};
  // A record may come from elsewhere, and the user will paste this into a shell.
  const std::string& snapshot = attempt.turns.back().snapshot;
  if (snapshot.empty() || snapshot.starts_with('-') || !is_alphanumeric(snapshot, "-_")) return {};
  std::vector<std::string> commands{"sandfork shell " + snapshot};
  if (!attempt.checks.empty()) commands.push_back("sandfork shell --with-tests " + snapshot);
  return commands;
}

}  // namespace sandfork::evals
