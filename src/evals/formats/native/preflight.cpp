#include "evals/formats/native/preflight.hpp"

#include <algorithm>
#include <filesystem>
#include <set>
#include <stop_token>
#include <vector>

#include <sandfork/sandbox.hpp>

#include "agents/adapters/agent_table.hpp"
#include "base/text/strings.hpp"
#include "environments/shell_script.hpp"
#include "evals/core/download_failure.hpp"
#include "evals/core/eval_folders.hpp"
#include "evals/grading/grading_sandbox.hpp"

namespace sandfork::evals {
namespace {

namespace fs = std::filesystem;
using environments::Mistake;
using environments::Setting;

/// Throws a `Mistake` that names the file and the line of the setting.
[[noreturn]] void refuse(const Setting& setting, const std::string& problem) {
  try {
    setting.refuse(problem);
  } catch (const Error& error) {
    throw Mistake(error.what());
  }
}

using environments::SimpleCommand;
using Words = std::set<std::string, std::less<>>;

/// Whether the command may put a program on `PATH`, as `pip install` or any script may.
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

/// Looks in a sandbox for the programs that shell commands would run there, without running them.
/// It reports only what is sure to be missing, since its report refuses a whole run.
class ProgramSearch {
 public:
  /// The agent may put a program in any of the `carried` paths. `may_gain_programs` says that more
  /// may be installed before the commands run.
  ProgramSearch(const Sandbox& sandbox, std::vector<std::string> carried, bool may_gain_programs,
                std::stop_token stop)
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

  /// Returns "" if nothing is missing. Give the commands in the order in which they run.
  std::string problem_in(const std::string& script) {
    const RunResult syntax = sandbox_->run({"/bin/sh", "-nc", script}, {.stop = stop_});
    if (!syntax.ok()) return "/bin/sh cannot read it: " + printable(trimmed(syntax.err));
    // The parser sees neither redirections nor all of a longer script, so search the raw text.
    for (const char* sign : {"chmod", ">/tests", "> /tests"})
      may_gain_tests_ = may_gain_tests_ || script.find(sign) != std::string::npos;
    fs::path cwd = sandbox_->cwd();
    for (const SimpleCommand& command : environments::simple_commands(script)) {
      const std::vector<std::string>& words = command.words;
      if ((words[0] == "source" || words[0] == "[[") &&
          !script_passes(R"(command -v "$0")", words[0]))
        return "it runs in /bin/sh, which has no " + quote(words[0]) +
               "; use `bash -c`, or a script";
      if (changes_the_shell(command) ||
          (words[0] == "cd" && (words.size() != 2 || words[1].empty())))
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

 private:
  bool script_passes(const std::string& script, const std::string& argument) const {
    return sandbox_->run({"/bin/sh", "-c", script, argument}, {.stop = stop_}).ok();
  }

  std::string problem_with_name(const std::string& name) const {
    const auto is_there = [&](const std::string& each) {
      return script_passes(R"(command -v -- "$0")", each);
    };
    if (is_there(name)) return "";
    // Two swapped letters are a typo, whatever may yet be installed.
    for (std::size_t i = 1; name.size() > 3 && i < name.size(); ++i) {
      std::string swapped = name;
      std::swap(swapped[i - 1], swapped[i]);
      if (is_there(swapped))
        return "there is no program " + quote(name) + "; did you mean " + quote(swapped) + "?";
    }
    if (may_gain_programs_) return "";
    return "there is no program " + quote(name) +
           " in the prepared sandbox; install it in `prepare`" +
           (carried_.empty() ? ""
                             : ", or if the agent is to, name its folder in [grading] `carry`");
  }

  std::string problem_with_path(const fs::path& path) const {
    const bool is_a_test = is_within_any({"/tests"}, path);
    if (is_a_test ? may_gain_tests_ : may_gain_files_ || is_within_any(carried_, path)) return "";
    if (!script_passes(R"(test -f "$0")", path))
      return "there is no program " + quote(path.native());
    if (!script_passes(R"(test -x "$0")", path))
      return quote(path.native()) + " is not executable; run `chmod +x` on it, or name its " +
             "interpreter, as in " + quote("sh " + path.native());
    constexpr const char* kHasInterpreter =
        R"sh(read -r first <"$0"; case $first in '#!'*) set -- ${first#??}; test -x "$1" ;; esac)sh";
    if (is_a_test && !may_gain_programs_ && !script_passes(kHasInterpreter, path))
      return "the interpreter that the first line of " + quote(path.native()) +
             " names is not there";
    return "";
  }

  std::string problem_with_arguments(const std::vector<std::string>& words,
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
    if (needs_pytest && !script_passes(R"("$0" -c 'import pytest')", words[0]))
      return quote(words[0]) +
             " has no pytest in the prepared sandbox; install it in `prepare` (an eval's own "
             "`prepare` replaces the project's)";
    return "";
  }

  std::string problem_with(const SimpleCommand& command, const fs::path& cwd) const {
    const std::string& program = command.words[0];
    const std::string problem = program.find('/') == std::string::npos
                                    ? problem_with_name(program)
                                    : problem_with_path((cwd / program).lexically_normal());
    return problem.empty() ? problem_with_arguments(command.words, cwd) : problem;
  }

  const Sandbox* sandbox_;
  std::vector<std::string> carried_;
  /// The agent, a set-up or an earlier command may add a program to `PATH`.
  bool may_gain_programs_;
  /// An earlier command may have made a file anywhere.
  bool may_gain_files_;
  /// An earlier command may have added a file to /tests, or made one there executable.
  bool may_gain_tests_ = false;
  std::stop_token stop_;
};

class Preflight {
 public:
  Preflight(const EvalFile& file, const Experiment& experiment, const StartPoint& start,
            const TaskOptions& options)
      : file_(&file), experiment_(&experiment), start_(&start), options_(&options) {}

  void run() {
    const auto names_something = [](const Check& check) { return check.needs_sandbox; };
    if (std::ranges::none_of(file_->checks, names_something)) return;
    sandbox_ = start_->open(*options_);
    const std::string real_path = sandbox().run("pwd -P", {.stop = options_->stop}).out;
    untouched_.workspace = real_path.starts_with('/') ? trimmed(real_path) : sandbox().cwd();
    for (std::size_t i = 0; i < file_->checks.size(); ++i)
      validate_files(file_->checks[i], file_->table_of(i));
    if (std::ranges::any_of(file_->checks, [](const Check& each) { return !each.command.empty(); }))
      validate_commands();
  }

 private:
  // NOLINTNEXTLINE(*-unchecked-optional-access): a check that needs a sandbox has one.
  const Sandbox& sandbox() const { return *sandbox_; }
  bool has_solution() const { return fs::exists(file_->folder / "solution/solve.sh"); }

  bool exists_for_the_agent(const std::string& path) const {
    if (sandbox().files().exists(path)) return true;
    if (agents::Definition::of(experiment_->agent).post_setup.empty()) return false;
    const Sandbox hooked = start_->open(*options_).value();  // NOLINT(*-unchecked-optional-access)
    const Conversation with_hooks =
        experiment_->agent.start(hooked, {.model = experiment_->model, .stop = options_->stop});
    return hooked.files().exists(path);
  }

  void validate_files(const Check& check, const Setting& table) const {
    const auto from_workspace = [&](const std::string& given) {
      try {
        return pattern_in(untouched_.workspace, given);
      } catch (const Error& error) {
        refuse(table, error.what());
      }
    };
    for (const std::string& given : check.changed_files) from_workspace(given);
    for (const std::string& given : check.unchanged_files) {
      const std::string path = from_workspace(given);
      if (path.find_first_of("*?[") != std::string::npos || exists_for_the_agent(path)) continue;
      refuse(
          table["file_unchanged"],
          "the workspace has no " + quote(given) +
              ", so this check could hardly fail; to forbid a new file, write a pattern such as " +
              quote(path.substr(0, path.size() - 1) + "[" + path.back() + "]"));
    }
  }

  void solve() {
    sandbox_ = start_->open(*options_);
    provide_solution(sandbox(), file_->folder / "solution");
    sandbox().run(
        agents::kRunSolution,
        {.timeout = file_->timeout.value_or(std::chrono::minutes(30)), .stop = options_->stop});
    is_solved_ = true;
  }

  /// A failed set-up can be held against an agent only if the set-up is known to work.
  void require_set_up() const {
    try {
      set_up_grading(sandbox(), file_->grading, untouched_, options_->stop);
    } catch (const SetupOutage&) {
      throw;  // An outage is not a mistake in the eval.
    } catch (const environments::StepFailure& failure) {
      refuse(file_->top["grading"]["setup"],
             is_solved_
                 ? "it must work after solution/solve.sh, but " + std::string(failure.what())
                 : "it must work on the workspace as it starts, but " +
                       std::string(failure.what()) +
                       ". If it needs a file that the agent is to write, add a solution/solve.sh "
                       "that writes it, or begin with `test ! -e FILE ||`");
    }
  }

  /// Returns the index of the first check that cannot run, and why.
  std::optional<std::pair<std::size_t, std::string>> find_missing(
      const std::vector<std::string>& carried) const {
    // What a set-up installs can depend on the agent's files.
    ProgramSearch search(sandbox(), carried, !file_->grading.setup.empty() && !is_solved_,
                         options_->stop);
    for (std::size_t i = 0; i < file_->checks.size(); ++i) {
      const Check& check = file_->checks[i];
      if (check.command.empty() || check.expects_no_program) continue;
      if (std::string problem = search.problem_in(check.command); !problem.empty())
        return std::pair(i, std::move(problem));
    }
    return std::nullopt;
  }

  void validate_commands() {
    const std::vector<std::string> carried =
        carried_paths(file_->grading, *start_, untouched_.workspace, options_->stop);
    if (!file_->grading.setup.empty() && has_solution()) solve();
    require_set_up();
    if (const auto missing = find_missing(carried))
      refuse(file_->table_of(missing->first)["run"], missing->second);
  }

  const EvalFile* file_;
  const Experiment* experiment_;
  const StartPoint* start_;
  const TaskOptions* options_;
  std::optional<Sandbox> sandbox_;
  /// Stands for an attempt that has changed nothing.
  Attempt untouched_;
  bool is_solved_ = false;
};

}  // namespace

void preflight_checks(const EvalFile& file, const Experiment& experiment, const StartPoint& start,
                      const TaskOptions& options) {
  Preflight(file, experiment, start, options).run();
}

void preflight_agent(const Experiment& experiment, const StartPoint& start,
                     const TaskOptions& options) {
  const agents::Definition& agent = agents::Definition::of(experiment.agent);
  // A hook may install the program, and a provider without snapshots would prepare once more.
  if (agent.command.empty() || !agent.post_setup.empty() || start.snapshot.empty()) return;
  const Sandbox sandbox = start.open(options).value();  // NOLINT(*-unchecked-optional-access)
  const std::string problem =
      ProgramSearch(sandbox, {}, false, options.stop).problem_in(agent.command);
  if (!problem.empty())
    throw Mistake("the agent of the experiment " + quote(experiment.name) +
                  " cannot start: " + problem);
}

}  // namespace sandfork::evals
