#include "evals/formats/native/missing_programs.hpp"

#include <algorithm>
#include <set>

#include "base/text/strings.hpp"
#include "evals/grading/grading.hpp"

namespace sandfork::evals {
namespace {

namespace fs = std::filesystem;
using environments::SimpleCommand;
using Words = std::set<std::string, std::less<>>;

/// It may put a program on `PATH`, as `pip install` does, or it runs a script that may.
bool may_install(const SimpleCommand& command) {
  static const Words signs{"install", "add", "sync", "i",    "ci", "link",
                           "ln",      "cp",  "mv",   "make", "sh", "bash"};
  return command.words[0].find('/') != std::string::npos ||
         std::ranges::any_of(command.words, [](const auto& word) { return signs.contains(word); });
}

bool writes_no_program(const SimpleCommand& command) {
  static const Words plain{"cd", "set", "test", "[", "true", "grep", "ls", "sleep", "cmp", "diff"};
  return plain.contains(command.words[0]);
}

bool may_change_tests(const SimpleCommand& command, const fs::path& cwd) {
  static const Words signs{"chmod", "make", "cp", "mv", "ln", "install", "tar", "-o"};
  const auto is_a_sign = [](const std::string& word) { return signs.contains(word); };
  const auto is_there = [&](const std::string& word) {
    return is_within_any({"/tests"}, cwd / word);
  };
  return std::ranges::any_of(command.words, is_a_sign) &&
         std::ranges::any_of(command.words, is_there);
}

/// After such a command, the same name may mean another program.
bool changes_the_shell(const SimpleCommand& command) {
  static const Words builtins{".", "source", "export", "eval", "alias", "pushd", "exit", "[["};
  return command.words[0].empty() || command.sets_path || builtins.contains(command.words[0]);
}

}  // namespace

ProgramSearch::ProgramSearch(const Sandbox& sandbox, std::vector<std::string> carried,
                             bool may_gain_programs, std::stop_token stop)
    : sandbox_(&sandbox),
      carried_(std::move(carried)),
      may_gain_programs_(may_gain_programs),
      may_gain_files_(may_gain_programs),
      stop_(std::move(stop)) {
  if (carried_.empty()) return;
  const std::string path = sandbox.run(R"(printf %s "$PATH")", {.stop = stop_}).out;
  for (const std::string_view folder : split(path, ':')) {
    if (!folder.starts_with('/') || is_within_any(carried_, folder)) may_gain_programs_ = true;
  }
}

bool ProgramSearch::succeeds(const std::string& script, const std::string& argument) const {
  return sandbox_->run({"/bin/sh", "-c", script, argument}, {.stop = stop_}).ok();
}

std::string ProgramSearch::problem_with_name(const std::string& name) const {
  const auto is_there = [&](const std::string& each) {
    return succeeds(R"(command -v -- "$0")", each);
  };
  if (is_there(name)) return "";
  // Two swapped letters are a slip, whatever may yet be installed.
  for (std::size_t i = 1; name.size() > 3 && i < name.size(); ++i) {
    std::string swapped = name;
    std::swap(swapped[i - 1], swapped[i]);
    if (is_there(swapped))
      return "there is no program " + quote(name) + "; did you mean " + quote(swapped) + "?";
  }
  if (may_gain_programs_) return "";
  return "there is no program " + quote(name) +
         " in the prepared sandbox; install it in `prepare`" +
         (carried_.empty() ? "" : ", or if the agent is to, name its folder in [grading] `carry`");
}

std::string ProgramSearch::problem_with_path(const fs::path& path) const {
  const bool is_a_test = is_within_any({"/tests"}, path);
  if (is_a_test ? may_gain_tests_ : may_gain_files_ || is_within_any(carried_, path)) return "";
  if (!succeeds(R"(test -f "$0")", path)) return "there is no program " + quote(path.native());
  if (!succeeds(R"(test -x "$0")", path))
    return quote(path.native()) + " is not executable; run `chmod +x` on it, or name its " +
           "interpreter, as in " + quote("sh " + path.native());
  constexpr const char* kHasInterpreter =
      R"sh(read -r first <"$0"; case $first in '#!'*) set -- ${first#??}; test -x "$1" ;; esac)sh";
  if (is_a_test && !may_gain_programs_ && !succeeds(kHasInterpreter, path))
    return "the interpreter that the first line of " + quote(path.native()) + " names is not there";
  return "";
}

std::string ProgramSearch::problem_with_arguments(const std::vector<std::string>& words,
                                                  const fs::path& cwd) const {
  static const Words scripts{".py", ".sh", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl"};
  static const Words readers{"sh", "bash", "node", "ruby", "perl", "pytest"};
  const bool is_python = fs::path(words[0]).filename().native().starts_with("python");
  if (!is_python && !readers.contains(words[0])) return "";
  for (const std::string& word : words) {
    const fs::path file = word.substr(0, word.find("::"));
    if (word.starts_with("tests/") && scripts.contains(file.extension().native()) &&
        sandbox_->files().exists("/" / file) && !sandbox_->files().exists(cwd / file))
      return "the workspace has no " + quote(file.native()) + "; the eval's own is " +
             quote("/" + file.native());
    if (!may_gain_tests_ && !carried_.empty() && file.native().starts_with("/tests/") &&
        scripts.contains(file.extension().native()) && !sandbox_->files().exists(file))
      return "the eval's tests/ has no " + quote(file.lexically_relative("/tests").native());
  }
  // A further path that is carried over may be where the agent installs it.
  const bool needs_pytest = is_python && words.size() > 2 && words[1] == "-m" &&
                            words[2] == "pytest" && words[0].find('/') == std::string::npos &&
                            !may_gain_programs_ && carried_.size() == 1;
  if (needs_pytest && !succeeds(R"("$0" -c 'import pytest')", words[0]))
    return quote(words[0]) + " has no pytest in the prepared sandbox; install it in `prepare`";
  return "";
}

std::string ProgramSearch::problem_with(const SimpleCommand& command, const fs::path& cwd) const {
  const std::string& program = command.words[0];
  const std::string problem = program.find('/') == std::string::npos
                                  ? problem_with_name(program)
                                  : problem_with_path((cwd / program).lexically_normal());
  return problem.empty() ? problem_with_arguments(command.words, cwd) : problem;
}

std::string ProgramSearch::problem_in(const std::string& script) {
  const RunResult syntax = sandbox_->run({"/bin/sh", "-nc", script}, {.stop = stop_});
  if (!syntax.ok()) return "/bin/sh cannot read it: " + printable(trimmed(syntax.err));
  // We follow neither redirections nor all of a longer script.
  for (const char* sign : {"chmod", ">/tests", "> /tests"})
    may_gain_tests_ = may_gain_tests_ || script.find(sign) != std::string::npos;
  fs::path cwd = sandbox_->cwd();
  for (const SimpleCommand& command : environments::simple_commands(script)) {
    const std::vector<std::string>& words = command.words;
    if ((words[0] == "source" || words[0] == "[[") && !succeeds(R"(command -v "$0")", words[0]))
      return "it runs in /bin/sh, which has no " + quote(words[0]) + "; use `bash -c`, or a script";
    if (changes_the_shell(command) || (words[0] == "cd" && (words.size() != 2 || words[1].empty())))
      break;
    if (words[0] == "cd") cwd /= words[1];
    if (std::string problem = command.is_optional ? "" : problem_with(command, cwd);
        !problem.empty())
      return problem;
    may_gain_programs_ = may_gain_programs_ || may_install(command);
    may_gain_files_ = may_gain_files_ || !writes_no_program(command);
    may_gain_tests_ = may_gain_tests_ || may_change_tests(command, cwd);
  }
  may_gain_files_ = true;
  return "";
}

}  // namespace sandfork::evals
