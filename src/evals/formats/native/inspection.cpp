#include "evals/formats/native/inspection.hpp"

#include <algorithm>

#include "agents/adapters/agent_table.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "environments/shell_script.hpp"
#include "evals/core/download_failure.hpp"
#include "evals/core/folders.hpp"
#include "evals/formats/native/missing_programs.hpp"

namespace sandfork::evals {
namespace {

namespace fs = std::filesystem;
using environments::Mistake;
using environments::Setting;

/// Names the file and the line, as the mistakes that are found by reading do.
[[noreturn]] void refuse(const Setting& setting, const std::string& problem) {
  try {
    setting.refuse(problem);
  } catch (const Error& error) {
    throw Mistake(error.what());
  }
}

class Inspection {
 public:
  Inspection(const EvalFile& file, const Experiment& experiment, const Start& start,
             const TaskOptions& options)
      : file_(&file), experiment_(&experiment), start_(&start), options_(&options) {}

  void run() {
    const auto names_something = [](const Check& check) { return check.needs_sandbox; };
    if (std::ranges::none_of(file_->checks, names_something)) return;
    sandbox_ = start_->open(*options_);
    const std::string real_path = sandbox().run("pwd -P", {.stop = options_->stop}).out;
    untouched_.workspace = real_path.starts_with('/') ? trimmed(real_path) : sandbox().cwd();
    for (std::size_t i = 0; i < file_->checks.size(); ++i)
      inspect_files(file_->checks[i], file_->table_of(i));
    if (std::ranges::any_of(file_->checks, [](const Check& each) { return !each.command.empty(); }))
      inspect_commands();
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

  void inspect_files(const Check& check, const Setting& table) const {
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

  /// Only a set-up that is known to work can tell against an agent for which it does not.
  void require_set_up() const {
    try {
      set_up_grading(sandbox(), file_->grading, untouched_, options_->stop);
    } catch (const SetupOutage&) {
      throw;  // It is no mistake in the eval.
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

  void inspect_commands() {
    const std::vector<std::string> carried =
        file_->is_live
            ? std::vector<std::string>{kWholeMachine}
            : carried_paths(file_->grading, *start_, untouched_.workspace, options_->stop);
    if (!file_->grading.setup.empty() && has_solution()) solve();
    require_set_up();
    if (const auto missing = find_missing(carried))
      refuse(file_->table_of(missing->first)["run"], missing->second);
  }

  const EvalFile* file_;
  const Experiment* experiment_;
  const Start* start_;
  const TaskOptions* options_;
  std::optional<Sandbox> sandbox_;
  /// Stands for an attempt that has changed nothing.
  Attempt untouched_;
  bool is_solved_ = false;
};

}  // namespace

void inspect_checks(const EvalFile& file, const Experiment& experiment, const Start& start,
                    const TaskOptions& options) {
  Inspection(file, experiment, start, options).run();
}

void inspect_agent(const Experiment& experiment, const Start& start, const TaskOptions& options) {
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
