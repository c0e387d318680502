// Writes a run as JUnit XML, for CI systems.
#include <fmt/format.h>

#include <sandfork/error.hpp>
#include <sandfork/evals.hpp>

#include "base/text/strings.hpp"
#include "evals/core/excerpt.hpp"
#include "evals/results/attempt_counts.hpp"
#include "evals/results/result_text.hpp"

namespace sandfork {
namespace {

using namespace evals;
using Properties = std::vector<std::pair<std::string, std::string>>;

/// How much of each stream of a command is shown. The record has all of it.
constexpr std::size_t kBytesOfOutput = 8000;

/// XML can hold neither control characters nor U+FFFE and U+FFFF, however they are written.
std::string escaped(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) lines.push_back(printable(line));
  std::string safe = join(lines, "\n");
  for (const auto& [from, to] : {std::pair("&", "&amp;"),
                                 {"<", "&lt;"},
                                 {">", "&gt;"},
                                 {"\"", "&quot;"},
                                 {"\xEF\xBF\xBE", "?"},
                                 {"\xEF\xBF\xBF", "?"}})
    safe = replace_all(std::move(safe), from, to);
  return safe;
}

std::string attribute(const std::string& name, const std::string& value) {
  return " " + name + "=\"" + escaped(value) + "\"";
}

std::string attribute(const std::string& name, std::size_t value) {
  return attribute(name, std::to_string(value));
}

/// Returns "" if there is no text.
std::string text_element(const std::string& indent, const char* name, const std::string& text) {
  return text.empty() ? "" : fmt::format("{0}<{1}>{2}</{1}>\n", indent, name, escaped(text));
}

/// Leaves out the properties that have no value.
std::string properties_element(const std::string& indent, const Properties& properties) {
  std::string inner;
  for (const auto& [name, value] : properties) {
    if (!value.empty())
      inner +=
          indent + "  <property" + attribute("name", name) + attribute("value", value) + "/>\n";
  }
  return inner.empty() ? "" : fmt::format("{0}<properties>\n{1}{0}</properties>\n", indent, inner);
}

std::string lines_of(const std::vector<std::string>& sentences) {
  return sentences.empty() ? "" : join(sentences, "\n") + "\n";
}

std::string section(const std::string& title, const std::string& output) {
  if (trimmed(output).empty()) return "";
  return title + ":\n" + output + (output.ends_with('\n') ? "" : "\n");
}

std::string output_of(const CheckResult& check) {
  return section("The stdout of " + check.label, check.out) +
         section("The stderr of " + check.label, check.err);
}

/// Many viewers show only this text of a test case, so it has all that explains the verdict.
std::string failure_text(const Attempt& attempt) {
  std::string text = lines_of(notes_on(attempt));
  for (const CheckResult& check : attempt.checks) {
    if (check.verdict != Verdict::passed)
      text += check.label + ": " + reason_beside_output(check) + "\n" + output_of(check);
  }
  text += section("The output of the set-up command", attempt.setup_output);
  for (const std::string& command : commands_to_open(attempt))
    text += "To look around: " + command + "\n";
  return text;
}

/// Returns "" for an attempt that passed.
std::string verdict_element(const Attempt& attempt) {
  const Verdict verdict = outcome_of(attempt);
  if (verdict == Verdict::passed) return "";
  constexpr std::array kElements{"", "failure", "error", "skipped", "skipped"};
  std::string message = attempt.reason;
  if (verdict == Verdict::ungraded)
    message = "not graded" + (message.empty() ? "" : ": " + message);
  return fmt::format("      <{0}{1}>{2}</{0}>\n", kElements.at(static_cast<std::size_t>(verdict)),
                     attribute("message", message), escaped(failure_text(attempt)));
}

std::string cost_of(const TokenUsage& usage) {
  return usage.cost_usd ? fmt::format("{:g}", *usage.cost_usd) : "";
}

Properties properties_of(const Attempt& attempt) {
  Properties all{{"ended_by",
                  std::string(attempt.ended_by == Ending::none ? "" : to_string(attempt.ended_by))},
                 {"earlier_verdict",
                  std::string(attempt.earlier_verdict ? to_string(*attempt.earlier_verdict) : "")},
                 {"continued_attempt", attempt.continued_attempt},
                 {"limits", describe_limits(attempt.limits)},
                 {"left_out_of_patch", attempt.left_out_of_patch},
                 {"cost_usd", cost_of(attempt.total_usage())}};
  for (const std::string& flag : attempt.flags) all.emplace_back("flag", flag);
  return all;
}

std::string test_case(const Attempt& attempt) {
  std::string out = outcome_of(attempt) == Verdict::passed ? lines_of(notes_on(attempt)) : "";
  for (const CheckResult& check : attempt.checks) {
    if (check.verdict == Verdict::passed) out += output_of(check);
  }
  std::string err;
  for (const SavedTurn& turn : attempt.turns) err += turn.err;
  const std::string indent(6, ' ');
  const std::string inner =
      properties_element(indent, properties_of(attempt)) + verdict_element(attempt) +
      text_element(indent, "system-out", out) +
      text_element(indent, "system-err",
                   section("The agent's stderr", excerpt(err, kBytesOfOutput)));
  return "    <testcase" + attribute("classname", attempt.experiment) +
         attribute("name", attempt.eval + " #" + std::to_string(attempt.number)) +
         attribute("time",
                   std::to_string(std::chrono::duration<double>(attempt.duration).count())) +
         (inner.empty() ? "/>\n" : ">\n" + inner + "    </testcase>\n");
}

Properties properties_of(const ExperimentSummary& summary) {
  const auto between = [](const Interval& interval) {
    return format_percent(interval[0]) + " to " + format_percent(interval[1]);
  };
  Properties all{
      {"scripted", summary.scripted ? "true" : ""},
      {"pass_rate", summary.pass_rate ? format_percent(*summary.pass_rate) : "not graded"},
      {"ci95", summary.pass_rate ? between(summary.interval) : ""},
      {"clustered_ci95", summary.clustered_interval ? between(*summary.clustered_interval) : ""},
      {"left_out", std::to_string(summary.left_out)},
      {"flagged_passes", std::to_string(summary.flagged_passes)},
      {"cost_usd", cost_of(summary.usage)}};
  for (const auto& [ending, count] : summary.endings)
    all.emplace_back("ended_by." + ending, std::to_string(count));
  return all;
}

std::string suite(const std::string& name, const ExperimentSummary& counts,
                  const std::string& inner) {
  const std::size_t skipped = counts.skipped + counts.ungraded;
  return "  <testsuite" + attribute("name", name) +
         attribute("tests", counts.passed + counts.failed + counts.errored + skipped) +
         attribute("failures", counts.failed) + attribute("errors", counts.errored) +
         attribute("skipped", skipped) + ">\n" + inner + "  </testsuite>\n";
}

/// Reports the attempts that were never made, or a viewer would show a partial run as complete.
std::string suite_for_missing(const Run& run) {
  if (missing_from(run) == 0) return "";
  const std::string message = fmt::format("The run lacks {} of its {}.", missing_from(run),
                                          count_of(run.planned, "planned attempt"));
  return suite(run.id, {.skipped = 1},
               "    <testcase" + attribute("classname", run.id) +
                   attribute("name", "attempts that were never made") + "><skipped" +
                   attribute("message", message) + "/></testcase>\n");
}

}  // namespace

Run Runs::with_output(Run run) const {
  for (Attempt& listed : run.attempts) {
    Attempt whole;
    try {
      whole = attempt(listed);
    } catch (const Error&) {
      // The verdict of a damaged record still stands, and the report names the damage.
      continue;
    }
    listed.setup_output = excerpt(whole.setup_output, kBytesOfOutput);
    listed.checks = std::move(whole.checks);
    for (CheckResult& check : listed.checks) {
      check.out = excerpt(check.out, kBytesOfOutput);
      check.err = excerpt(check.err, kBytesOfOutput);
    }
  }
  return run;
}

std::string junit_xml(const Run& run) {
  std::string xml =
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites" + attribute("name", run.id) + ">\n";
  const std::vector<Comparison> comparisons = compare(run);
  for (const ExperimentSummary& summary : summarize(run)) {
    std::string inner = properties_element("    ", properties_of(summary));
    for (const Attempt& attempt : run.attempts) {
      if (attempt.experiment == summary.name) inner += test_case(attempt);
    }
    std::vector<std::string> notes = notes_on(summary);
    for (const Comparison& each : comparisons) {
      if (each.experiment == summary.name)
        notes.emplace_back(trimmed(each.conclusion + " " + each.clustered_conclusion));
    }
    xml +=
        suite(summary.name, summary, inner + text_element("    ", "system-out", lines_of(notes)));
  }
  return xml + suite_for_missing(run) + "</testsuites>\n";
}

}  // namespace sandfork
