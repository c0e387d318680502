#include "evals/checks/run_check.hpp"

#include "agents/core/ending.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"
#include "evals/checks/hidden_status.hpp"
#include "evals/checks/junit_results.hpp"
#include "evals/core/matcher.hpp"

namespace sandfork::evals {
namespace {

using environments::Setting;

struct RunCheck {
  Judgement operator()(const Evidence& evidence) const {
    const Grader& grader = evidence.grader();
    // The agent may have left one there.
    if (!junit.empty()) grader.sandbox->files().remove(junit, {.recursive = true});
    RunResult result = grader.sandbox->run(
        command, {.env = grader.env, .timeout = timeout, .stop = evidence.stop});
    const std::string objection = objection_to(result, *grader.sandbox);
    return {objection.empty() ? 1.0 : 0.0,
            objection.empty() ? "it " + agents::describe_exit(result) : objection,
            std::move(result.out), std::move(result.err), result.timed_out || result.out_of_memory};
  }

  /// Empty if it passes.
  std::string objection_to(const RunResult& result, const Sandbox& sandbox) const {
    if (result.timed_out) return "it took over " + format_duration(timeout);
    if (status && result.exit_code != *status) return "it " + agents::describe_exit(result);
    if (output && (result.out_truncated || result.err_truncated))
      return "it printed more than 16 MiB";
    const std::string to_output = output ? output->objection_to(result.out + result.err) : "";
    if (!to_output.empty()) return "its output " + to_output;
    return junit.empty() ? "" : objection_to_results(sandbox.files());
  }

  std::string objection_to_results(const Files& files) const {
    constexpr std::uint64_t kLongest = std::uint64_t{64} << 20U;
    if (!files.exists(junit) || files.stat(junit).type != FileType::file)
      return "it wrote no JUnit file " + quote(junit);
    if (files.stat(junit).size > kLongest) return "its JUnit file is larger than 64 MiB";
    return objection_to_junit(files.read(junit), must_pass);
  }

  std::string command;
  /// Unset if any will do.
  std::optional<int> status{};
  std::chrono::milliseconds timeout = std::chrono::minutes(10);
  std::optional<Matcher> output{};
  std::string junit{};
  std::vector<std::string> must_pass{};
};

}  // namespace

Check read_run_check(const Setting& table, const Setting& subject) {
  RunCheck check{.command = subject.text(),
                 .junit = table["junit"].text_or_empty(),
                 .must_pass = table["must_pass"].text_or_texts()};
  if (trimmed(check.command).empty()) subject.refuse("it is empty");
  subject.checking([&] { validate_command(check.command); });
  if (table["junit"]) table["junit"].checking([&] { validate_path(check.junit); });
  if (check.junit.starts_with('~') || check.junit.find_first_of("$*") != std::string::npos)
    table["junit"].refuse("it must be one plain path, without ~, a variable or a pattern");
  if (const Setting names = table["must_pass"]) {
    if (!table["junit"]) names.refuse("it goes with `junit`, the file that the command writes");
    if (check.must_pass.empty()) names.refuse("it is empty");
  } else {
    // Where tests are named, the others may fail, and so the runner may too.
    check.status = 0;
  }
  if (table["status"]) check.status = static_cast<int>(table["status"].integer(0, 255));
  if (table["timeout"]) check.timeout = table["timeout"].duration();
  if (table["output"]) check.output.emplace(table["output"]);
  if (!table["status"] && !table["output"] && !table["junit"]) {
    if (const std::string problem = find_hidden_status(check.command); !problem.empty())
      subject.refuse(problem + ". If you do mean that status, add `status = 0`");
  }
  return {.label = check.command,
          .find = check,
          .needs_sandbox = true,
          .command = check.command,
          .expects_no_program = check.status == 126 || check.status == 127};
}

}  // namespace sandfork::evals
