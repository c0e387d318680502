// The `run` check, which runs a command in the grading sandbox and judges its status and output.
#include <re2/re2.h>

#include "agents/core/turn_ending.hpp"
#include "api/values/validate.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"
#include "evals/checks/check.hpp"
#include "evals/core/matcher.hpp"

namespace sandfork::evals {
namespace {

using environments::Setting;

/// Replaces each quoted text and escaped character with a letter, and removes comments and line
/// continuations, so that every operator which is left is the shell's.
std::string with_only_operators(std::string script) {
  static const RE2 continuation(R"(\\\n)", RE2::Latin1);
  static const RE2 literal(R"((?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"|([ \t\n;]|^)#[^\n]*|\d?>&\d)",
                           RE2::Latin1);
  RE2::GlobalReplace(&script, continuation, " ");
  std::string plain;
  re2::StringPiece rest(script);
  for (re2::StringPiece found; literal.Match(rest, 0, rest.size(), RE2::UNANCHORED, &found, 1);) {
    plain.append(rest.data(), found.data());
    const bool is_comment = std::string_view(" \t\n;#").find(found[0]) != std::string_view::npos;
    // A comment's match starts with the separator before it, unless the script starts with it.
    if (found[0] != '#') plain += is_comment ? found[0] : 'x';
    rest.remove_prefix(static_cast<std::size_t>(found.data() + found.size() - rest.data()));
  }
  return plain.append(rest.data(), rest.size());
}

struct RunCheck {
  Judgement operator()(const Evidence& evidence) const {
    const Grader& grader = evidence.grader();
    // The agent may have left a forged JUnit file.
    if (!junit.empty()) grader.sandbox->files().remove(junit, {.recursive = true});
    RunResult result = grader.sandbox->run(
        command, {.env = grader.env, .timeout = timeout, .stop = evidence.stop});
    const std::string problem = problem_in(result, *grader.sandbox);
    return {problem.empty() ? 1.0 : 0.0,
            problem.empty() ? "it " + agents::describe_exit(result) : problem,
            std::move(result.out), std::move(result.err), result.timed_out || result.out_of_memory};
  }

  /// Returns why the check fails, or "" if it passes.
  std::string problem_in(const RunResult& result, const Sandbox& sandbox) const {
    if (result.timed_out) return "it took over " + format_duration(timeout);
    if (status && result.exit_code != *status) return "it " + agents::describe_exit(result);
    if (output && (result.out_truncated || result.err_truncated))
      return "it printed more than 16 MiB";
    const std::string to_output = output ? output->problem_in(result.out + result.err) : "";
    if (!to_output.empty()) return "its output " + to_output;
    return junit.empty() ? "" : problem_in_results(sandbox.files());
  }

  std::string problem_in_results(const Files& files) const {
    constexpr std::uint64_t kLongest = std::uint64_t{64} << 20U;
    if (!files.exists(junit) || files.stat(junit).type != FileType::file)
      return "it wrote no JUnit file " + quote(junit);
    if (files.stat(junit).size > kLongest) return "its JUnit file is larger than 64 MiB";
    return problem_in_junit(files.read(junit), must_pass);
  }

  std::string command;
  /// The expected exit status. It is unset if any status passes.
  std::optional<int> status{};
  std::chrono::milliseconds timeout = std::chrono::minutes(10);
  std::optional<Matcher> output{};
  std::string junit{};
  std::vector<std::string> must_pass{};
};

}  // namespace

std::string find_hidden_status(const std::string& script) {
  // `last_filter` ends the script. `inner_filter` only shortens the output, and precedes a `&&`.
  static const RE2 last_filter(
      R"([^|]\|\s*(cat|cut|head|nl|sed|tail|tee|tr|uniq|wc)(?:[ \t][^|;&\n`()]*)?[;\s]*$)",
      RE2::Latin1);
  static const RE2 inner_filter(R"([^|]\|\s*(head|tail)(?:[ \t][^|;&\n`()>]*)?&&)", RE2::Latin1);
  static const RE2 last_print(R"([^|&\s][ \t]*[;\n]\s*(echo|printf)(?:[ \t][^|;&\n`()>]*)?[;\s]*$)",
                              RE2::Latin1);
  static const RE2 may_end_early(R"(\b(?:exit|exec|trap|errexit)\b|\bset\s+-[a-z]*e)", RE2::Latin1);

  if (script.find("pipefail") != std::string::npos) return "";
  const std::string plain = with_only_operators(script);
  // A script that can exit early may have done its checking before the last command.
  const bool ends_at_the_end = !RE2::PartialMatch(plain, may_end_early);
  std::string program;
  if (RE2::PartialMatch(plain, last_filter, &program) ||
      RE2::PartialMatch(plain, inner_filter, &program))
    return "a pipeline has the status of its last command, so with " + quote("| " + program) +
           " a failure before it would pass; leave that out, since the record keeps the output";
  if (ends_at_the_end && RE2::PartialMatch(plain, last_print, &program))
    return "a list has the status of its last command, so with " + quote(program) +
           " at its end a failure before it would pass; join the commands with `&&`";
  return "";
}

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
    // Only without `must_pass` must the runner succeed, since tests that are not named may fail.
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
