#include <sandfork/evals.hpp>

#include "base/text.hpp"

namespace sandfork {
namespace {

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

std::string test_case(const Attempt& attempt) {
  const std::string start =
      "    <testcase" + attribute("classname", attempt.experiment) +
      attribute("name", attempt.eval + " #" + std::to_string(attempt.number)) +
      attribute("time", std::to_string(std::chrono::duration<double>(attempt.duration).count()));
  if (attempt.verdict == Verdict::passed) return start + "/>\n";
  constexpr std::array kElements{"", "failure", "error", "skipped", "skipped"};
  const std::string element = kElements.at(static_cast<std::size_t>(attempt.verdict));
  std::string details;
  for (const CheckResult& check : attempt.checks) {
    if (check.verdict != Verdict::passed) details += check.label + ": " + check.reason + "\n";
  }
  if (!attempt.turns.empty() && !attempt.turns.back().snapshot.empty())
    details += "To look around: sandfork shell " + attempt.turns.back().snapshot + "\n";
  return start + ">\n      <" + element + attribute("message", attempt.reason) + ">" +
         escaped(details) + "</" + element + ">\n    </testcase>\n";
}

}  // namespace

std::string junit_xml(const Run& run) {
  std::string xml =
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites" + attribute("name", run.id) + ">\n";
  for (const ExperimentSummary& summary : summarize(run)) {
    const auto count = [](const char* name, std::size_t value) {
      return attribute(name, std::to_string(value));
    };
    xml += "  <testsuite" + attribute("name", summary.name) +
           count("tests", summary.passed + summary.failed + summary.errored + summary.skipped) +
           count("failures", summary.failed) + count("errors", summary.errored) +
           count("skipped", summary.skipped) + ">\n";
    if (summary.scripted)
      xml += "    <properties><property name=\"scripted\" value=\"true\"/></properties>\n";
    for (const Attempt& attempt : run.attempts) {
      if (attempt.experiment == summary.name) xml += test_case(attempt);
    }
    xml += "  </testsuite>\n";
  }
  return xml + "</testsuites>\n";
}

}  // namespace sandfork
