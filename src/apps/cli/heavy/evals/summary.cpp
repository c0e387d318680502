// Formats an attempt and a whole run for the terminal.
#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "apps/cli/heavy/evals/commands.hpp"
#include "apps/cli/output.hpp"
#include "base/text/strings.hpp"
#include "evals/core/excerpt.hpp"
#include "evals/results/attempt_counts.hpp"
#include "evals/results/result_text.hpp"

namespace sandfork::cli {
namespace {

using namespace evals;

constexpr std::size_t kLongestLine = 400;
constexpr std::size_t kLongestNote = 2000;
constexpr std::size_t kLongestList = 20;

std::string line(std::string_view text) { return printable(text) + "\n"; }

std::string name_of(const Attempt& attempt) {
  return fmt::format("{}/{} #{}", attempt.experiment, attempt.eval, attempt.number);
}

/// Returns the first and last lines of a text. The attempt's record has the whole text.
std::string quoted_lines(std::string_view text) {
  constexpr std::size_t kFirst = 3;
  constexpr std::size_t kLast = 5;
  if (trimmed(text).empty()) return "";
  const auto lines = split(text.substr(0, text.find_last_not_of(" \t\r\n") + 1), '\n');
  std::string shown;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (i == kFirst && lines.size() > kFirst + kLast + 1) {
      shown += fmt::format("    | [{} lines are left out here]\n", lines.size() - kFirst - kLast);
      i = lines.size() - kLast;
    }
    const std::string_view plain = lines[i].substr(0, lines[i].find_last_not_of('\r') + 1);
    shown += "    | " + printable_lines(excerpt(plain, kLongestLine)) + "\n";
  }
  return shown;
}

std::string titled_lines(const std::string& title, std::string_view text) {
  return trimmed(text).empty() ? "" : "  " + title + ":\n" + quoted_lines(text);
}

/// Returns the output that best explains why an attempt did not pass, and how to reopen it.
std::string evidence_of(const Attempt& attempt) {
  std::string text = titled_lines("The output of the set-up command", attempt.setup_output);
  if (!attempt.turns.empty() && attempt.turns.back().status != TurnStatus::completed)
    text += titled_lines("The agent's stderr", attempt.turns.back().err);
  const auto check = std::ranges::find_if(attempt.checks, [&](const CheckResult& each) {
    return each.verdict == attempt.verdict && attempt.reason.find(each.label) != std::string::npos;
  });
  if (check != attempt.checks.end())
    text += titled_lines("The check's stdout", check->out) +
            titled_lines("The check's stderr", check->err);
  if (!attempt.turns.empty() && !attempt.turns.back().snapshot.empty())
    text += line("  To look around, run: sandfork shell " + attempt.turns.back().snapshot);
  return text;
}

std::string between(const Interval& interval) {
  return format_percent(interval[0]) + " to " + format_percent(interval[1]);
}

std::vector<std::string> row_of(const ExperimentSummary& summary) {
  const auto if_graded = [&](const std::string& text) { return summary.pass_rate ? text : "-"; };
  const TokenUsage& usage = summary.usage;
  return {summary.name + (summary.scripted ? " (scripted)" : ""),
          if_graded(fmt::format("{}/{}", summary.counted_passed, summary.counted)),
          std::to_string(summary.left_out),
          summary.pass_rate ? format_percent(*summary.pass_rate) : "not graded",
          if_graded(between(summary.interval)),
          summary.clustered_interval ? between(*summary.clustered_interval) : "-",
          if_graded(fmt::format("{} at {}", format_percent(summary.pass_at_k), summary.k)),
          summary.mean_score ? format_score(*summary.mean_score) : "-",
          if_graded(format_duration(summary.mean_duration)),
          usage.total_tokens() > 0 ? std::to_string(usage.total_tokens()) : "-",
          usage.cost_usd ? format_cost(*usage.cost_usd) : "-"};
}

Table without_middle(Table rows) {
  if (rows.size() > kLongestList + 1) {
    constexpr auto kHalf = static_cast<std::ptrdiff_t>(kLongestList / 2);
    const std::string note = fmt::format("({} more)", rows.size() - kLongestList);
    rows.insert(rows.erase(rows.begin() + kHalf, rows.end() - kHalf), {note});
  }
  return rows;
}

std::string list_of(Table rows) {
  for (std::vector<std::string>& row : rows) row.insert(row.begin(), "");
  return align(rows);
}

std::string describe_comparison(const Comparison& comparison) {
  std::string text = line(comparison.conclusion);
  if (comparison.evals == 0) return text;
  text += line(comparison.clustered_conclusion);
  if (comparison.differing_evals.empty()) return text + "They have the same rate on every eval.\n";
  Table rows;
  for (const EvalDifference& each : comparison.differing_evals)
    rows.push_back({each.eval, format_points(each.difference),
                    fmt::format("{}/{} against {}/{}", each.passed, each.counted,
                                each.baseline_passed, each.baseline_counted)});
  return text +
         fmt::format("They differ on {} of {}:\n", rows.size(),
                     count_of(comparison.evals, "eval")) +
         list_of(without_middle(rows));
}

std::string describe_notes(const ExperimentSummary& summary) {
  std::string text;
  for (const std::string& note : notes_on(summary)) text += line(summary.name + ": " + note);
  for (const auto& [skill, count] : summary.skills_loaded)
    text += line(fmt::format("{} loaded the skill {} in {} of {}.", summary.name, skill, count,
                             count_of(summary.passed + summary.failed, "attempt")));
  return text;
}

std::string describe_changed_verdicts(const Run& run) {
  Table rows;
  std::size_t redone = 0;
  for (const Attempt& attempt : run.attempts) {
    if (!attempt.earlier_verdict) continue;
    ++redone;
    if (has_changed_verdict(attempt))
      rows.push_back({name_of(attempt), fmt::format("{} -> {}", label_of(*attempt.earlier_verdict),
                                                    label_of(attempt.verdict))});
  }
  if (redone == 0) return "";
  if (rows.empty()) return "No verdict changed.\n";
  return count_of(rows.size(), "verdict") + " changed:\n" + list_of(rows);
}

std::string describe_outside_changes(const Run& run) {
  std::map<std::string, std::set<std::string>> by_eval;
  for (const Attempt& attempt : run.attempts) {
    for (const CheckResult& check : attempt.checks) {
      for (const std::string& path : check.outside_changes) by_eval[attempt.eval].insert(path);
    }
  }
  std::string text;
  for (const auto& [eval, paths] : by_eval)
    text += line(eval + ": " + explain_outside_changes({paths.begin(), paths.end()}));
  return text;
}

}  // namespace

std::string describe(const Attempt& attempt) {
  const Verdict verdict = outcome_of(attempt);
  const std::optional<double> cost = attempt.total_usage().cost_usd;
  const std::string_view reason = attempt.reason;
  const std::string_view first = reason.substr(0, reason.find('\n'));
  std::string text =
      line(fmt::format("{:7} {} in {}{}{}{}", label_of(verdict), name_of(attempt),
                       format_duration(attempt.duration), cost ? " for " + format_cost(*cost) : "",
                       first.empty() ? "" : ": ", excerpt(first, kLongestLine)));
  if (first.size() < reason.size()) text += quoted_lines(reason.substr(first.size() + 1));
  for (const std::string& note : notes_on(attempt))
    text += line("  " + excerpt(note, kLongestNote));
  return verdict == Verdict::passed ? text : text + evidence_of(attempt);
}

std::string describe(const Run& run) {
  Table table{{"EXPERIMENT", "PASSED", "LEFT OUT", "RATE", "THESE EVALS", "OTHER TASKS", "PASS@K",
               "SCORE", "MEAN TIME", "TOKENS", "COST"}};
  std::string notes;
  if (missing_from(run) > 0)
    notes = fmt::format("The run lacks {} of its {}.\n", missing_from(run),
                        count_of(run.planned, "planned attempt"));
  std::string legend;
  for (const ExperimentSummary& summary : summarize(run)) {
    table.push_back(row_of(summary));
    notes += describe_notes(summary);
    if (summary.pass_rate)
      legend =
          "THESE EVALS and OTHER TASKS are 95% intervals for the rate on these evals, and on other "
          "tasks like them.\n";
  }
  std::vector<std::string> paragraphs{"Run " + run.id + "\n" + align(table) + legend, notes,
                                      describe_outside_changes(run),
                                      describe_changed_verdicts(run)};
  for (const Comparison& comparison : compare(run))
    paragraphs.push_back(describe_comparison(comparison));
  std::erase(paragraphs, "");
  return join(paragraphs, "\n");
}

}  // namespace sandfork::cli
