// Implements `Eval` for an eval.toml: prepares its sandbox, sends its prompts and runs its checks.
#include <algorithm>
#include <set>

#include "agents/core/definition.hpp"
#include "agents/core/turn_ending.hpp"
#include "api/capability_checks.hpp"
#include "base/errors.hpp"
#include "base/once.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"
#include "environments/project.hpp"
#include "evals/checks/judge.hpp"
#include "evals/core/eval.hpp"
#include "evals/core/eval_folders.hpp"
#include "evals/core/fault_attribution.hpp"
#include "evals/core/verdict.hpp"
#include "evals/formats/native/eval_file.hpp"
#include "evals/formats/native/preflight.hpp"
#include "evals/grading/tampering.hpp"

namespace sandfork::evals {
namespace {

namespace fs = std::filesystem;
using environments::Setting;

using Paths = std::vector<std::string>;

/// Runs an attempt's checks. The judge is asked only what the earlier results do not answer.
class Grading {
 public:
  Grading(const EvalFile& file, const Candidate& candidate, const StartPoint& start,
          Attempt& attempt, const GradeOptions& options)
      : file_(&file),
        candidate_(&candidate),
        start_(&start),
        attempt_(&attempt),
        options_(&options),
        earlier_(attempt.checks) {}

  void run() {
    const Evidence evidence{attempt_, [this]() -> const Grader& { return grader(); },
                            [this](const std::string& question) { return ask(question); },
                            options_->stop};
    std::exception_ptr breakdown;
    std::vector<CheckResult> results;
    for (std::size_t i = 0; i < file_->checks.size(); ++i) {
      const Check& check = file_->checks[i];
      if (options_->keeps_results && earlier_.at(i).verdict != Verdict::errored) {
        results.push_back(earlier_[i]);
      } else if (!candidate_->is_control || check.needs_sandbox) {
        results.push_back(check.make(evidence, &breakdown));
      }
    }
    copy_.reset();
    attempt_->score.reset();
    attempt_->setup_output.clear();
    set_verdict(std::move(results), *attempt_);
    if (!candidate_->is_control && !options_->keeps_results) annotate();
    if (breakdown) std::rethrow_exception(breakdown);
  }

 private:
  Judgement ask(const std::string& question) const {
    const auto answered = std::ranges::find_if(earlier_, [&](const CheckResult& each) {
      return each.question == question && each.verdict != Verdict::errored;
    });
    if (answered != earlier_.end()) return {answered->score, answered->reason};
    return Judge(candidate_->experiment).ask(question, *attempt_, options_->stop);
  }

  bool is_in_place() const {
    if (options_->sandbox == nullptr || !is_within_any(paths_, kWholeMachine)) return false;
    if (attempt_->turns.back().snapshot.empty()) return true;
    // A sandbox that is out of disk has no process left, and its commands could write nothing.
    return file_->is_live && attempt_->ended_by != Ending::disk;
  }

  const Grader& grader() {
    return grader_.get([this] {
      const std::stop_token& stop = options_->stop;
      paths_ = carried_paths(file_->grading, *start_, attempt_->workspace, stop);
      const Sandbox* sandbox = options_->sandbox;
      if (!is_in_place())
        sandbox = &copy_.emplace(copy_for_grading(*start_, *attempt_, sandbox, paths_, stop));
      return Grader{sandbox, set_up_grading(*sandbox, file_->grading, *attempt_, stop)};
    });
  }

  std::vector<CheckResult> recheck(const Paths& paths, std::size_t last) const {
    const std::stop_token& stop = options_->stop;
    const Sandbox sandbox = copy_for_grading(*start_, *attempt_, nullptr, paths, stop);
    Once<Grader> grader;
    const auto set_up = [&]() -> const Grader& {
      return grader.get([&] {
        return Grader{&sandbox, set_up_grading(sandbox, file_->grading, *attempt_, stop)};
      });
    };
    std::vector<CheckResult> results(last + 1);
    for (std::size_t i = 0; i <= last; ++i) {
      if (!file_->checks[i].command.empty())
        results[i] = file_->checks[i].make({attempt_, set_up, {}, stop});
    }
    return results;
  }

  /// Adds the flags and explanations that a reader needs. The verdict does not change.
  void annotate() const {
    std::vector<std::string> commands;
    std::vector<std::size_t> failed_gates;
    for (std::size_t i = 0; i < file_->checks.size(); ++i) {
      const Check& check = file_->checks[i];
      if (check.command.empty()) continue;
      commands.push_back(check.command);
      if (!check.weight && attempt_->checks[i].verdict == Verdict::failed)
        failed_gates.push_back(i);
    }
    attempt_->flags.clear();
    if (commands.empty()) return;
    if (!file_->grading.setup.empty()) commands.push_back(file_->grading.setup);
    attempt_->flags = flag_tampering(*attempt_, commands);
    try {
      explain_failures(
          failed_gates, paths_, *start_,
          [this](const Paths& paths, std::size_t last) { return recheck(paths, last); }, *attempt_,
          options_->stop);
    } catch (const Error& error) {
      WaitContext{.stop = options_->stop}.require();
      attempt_->flags.push_back(
          std::string("The checks could not be tried on the agent's whole snapshot: ") +
          error.what() + ".");
    }
  }

  const EvalFile* file_;
  const Candidate* candidate_;
  const StartPoint* start_;
  Attempt* attempt_;
  const GradeOptions* options_;
  std::vector<CheckResult> earlier_;
  /// `paths_`, `copy_` and `grader_` are set when the first command needs them.
  Paths paths_;
  std::optional<Sandbox> copy_;
  Once<Grader> grader_;
};

class TomlEval final : public Eval {
 public:
  TomlEval(const fs::path& project, const fs::path& folder, ProviderNamed provider_named)
      : Eval(folder.filename()),
        file_(EvalFile::read(project, folder)),
        provider_named_(std::move(provider_named)) {}

  void require_compatible(const Experiment& experiment, bool is_for_regrading) const override {
    const EnvironmentOptions settings = environment_for(experiment);
    if (experiment.agent.needs_sandbox() && !is_for_regrading) environment(settings);
    if (file_.top["environment"]["prepare"])
      environments::require_unix_steps(settings, folder() / "workspace");
    if (!file_.grading.setup_allow.empty())
      require_capability(settings.provider, Capability::network_change, "`setup_allow`");
    for (std::size_t i = 0; i < file_.checks.size(); ++i)
      require_compatible(file_.checks[i], file_.table_of(i), experiment, is_for_regrading);
    if (Candidate{experiment}.runs_solution && !has_solution())
      file_.top.refuse("the oracle needs a solution/solve.sh beside this file");
  }

  fs::path folder() const override { return file_.folder; }
  bool has_checks() const override { return !file_.checks.empty(); }
  bool has_solution() const override { return fs::exists(folder() / "solution/solve.sh"); }
  std::string reason_to_skip() const override { return file_.skip; }
  std::string reason_not_to_regrade() const override {
    return file_.is_live ? "it is graded in the live sandbox" : "";
  }

  StartPoint prepare(const Experiment& experiment, const agents::Installation* installation,
                     const TaskOptions& options) const override {
    const EnvironmentOptions settings = environment(environment_for(experiment)).options();
    if (installation == nullptr) return {settings};
    const Setting own = file_.top["environment"];
    environments::TemplateExtension extension{
        .purpose = experiment.name + " " + name(),
        .ignores_dockerfile = static_cast<bool>(own["image"])};
    // The eval's own `prepare` steps need its files. Without such steps the files come last, so
    // that all evals share the project's template.
    (own["prepare"] ? extension.early_stages : extension.stages) =
        stages_for_files(settings.provider, options);
    return StartPoint::prepare(settings, *installation, extension, options);
  }

  bool is_prepared_first() const override { return true; }

  void preflight(const Experiment& experiment, const StartPoint& start,
                 const TaskOptions& options) const override {
    preflight_checks(file_, experiment, start, options);
  }

  void attempt(const Candidate& candidate, const StartPoint& start, Attempt& attempt,
               const TaskOptions& options) const override {
    const std::stop_token& stop = options.stop;
    const Experiment experiment = within_timeout(candidate.experiment, file_.timeout);
    const std::optional<Sandbox> own = start.open(options);
    const Sandbox* sandbox = own ? &*own : nullptr;
    if (own && candidate.runs_solution) provide_solution(*own, folder() / "solution");
    AttemptRecorder recorder(experiment, sandbox, !candidate.runs_solution,
                             {.model = experiment.model, .stop = stop}, attempt);
    for (const Prompt& prompt : file_.prompts) {
      if (prompt.is_new_session) recorder.start_over();
      if (!recorder.converse(prompt.text, prompt.answerer(), {.stop = stop})) break;
    }
    if (!agents::is_outside_fault(attempt.ended_by)) {
      recorder.start_over();  // Ends an agent that still waits for an answer.
      recorder.sum_up_changes();
      // The checks on files, the judge and the guard of the test runners all rely on the changes.
      if (!recorder.reason_for_no_diff().empty() && has_checks())
        fail(ErrorCode::exhausted, recorder.reason_for_no_diff());
      attempt.is_regradable = !own || !attempt.turns.back().snapshot.empty();
      grade(candidate, start, attempt, {.sandbox = sandbox, .stop = stop});
    }
    tear_down(recorder);
  }

  void grade(const Candidate& candidate, const StartPoint& start, Attempt& attempt,
             const GradeOptions& options) const override {
    Grading(file_, candidate, start, attempt, options).run();
  }

  GradingSandbox open_for_grading(const StartPoint& start, const Attempt& attempt,
                                  const std::stop_token& stop) const override {
    return open_with_tests(file_.grading, start, attempt, nullptr, stop);
  }

 private:
  void adjust(EnvironmentOptions& environment) const override {
    environments::override_environment(environment, file_.top["environment"], provider_named_);
  }

  Digests own_digests(const Experiment& experiment, const TaskOptions& options) const override {
    const auto of = [&](std::initializer_list<const char*> keys, const char* subfolder = nullptr) {
      std::vector<std::string> texts;
      for (const char* key : keys) texts.push_back(file_.top[key] ? file_.top[key].json() : "");
      if (subfolder != nullptr)
        texts.push_back(digest_of_folder(folder() / subfolder, provider_for(experiment), options));
      return digest_of_all(texts);
    };
    Digests all{{"prompts", of({"turn"})},
                {"workspace", of({"repo", "ref"}, "workspace")},
                {"environment", of({"environment"})},
                {"timeout", of({"timeout"})},
                {"checks", of({"check", "grade", "grading"})},
                {"tests", of({}, "tests")}};
    if (Candidate{experiment}.runs_solution) all["solution"] = of({}, "solution");
    if (std::ranges::any_of(file_.checks, [](const Check& each) { return !each.question.empty(); }))
      all["judge"];
    return all;
  }

  static void require_compatible(const Check& check, const Setting& table,
                                 const Experiment& experiment, bool is_for_regrading) {
    const std::string who = "the experiment " + quote(experiment.name);
    const std::string& agent = experiment.agent.name();
    if (check.needs_sandbox && !experiment.agent.needs_sandbox())
      table.refuse("it needs a sandbox, and the agent of " + who +
                   " has none; exclude this eval in its `evals`");
    if (check.needs_reports && !agents::Definition::of(experiment.agent).reports_tools)
      table.refuse("the agent of " + who +
                   " is a command, which reports no tools, skills or usage; exclude this eval in "
                   "its `evals`");
    for (const std::string& tool : check.tools)
      table.checking([&] { require_known_tool(tool, experiment.agent); });
    if (is_for_regrading) return;
    if (check.needs_cost && !experiment.model.prices &&
        agents::Definition::of(experiment.agent).reports_cost == agents::ReportsCost::never)
      table.refuse(who + " needs `prices` for this, since " + agent + " reports no cost");
    if (!check.question.empty() && !experiment.judge)
      table.refuse(who + " needs a [judge] for this");
  }

  std::vector<environments::Stage> stages_for_files(const Provider& provider,
                                                    const TaskOptions& options) const {
    std::vector<environments::Stage> stages;
    const bool has_repository = !file_.repository.source.empty();
    if (has_repository) {
      const agents::Checkout clone =
          agents::clone(file_.repository, environments::Downloads(provider), options);
      stages.push_back({"repo " + clone.commit, [from = clone.folder](const Sandbox& sandbox) {
                          sandbox.files().upload(from, sandbox.cwd());
                        }});
    }
    if (fs::exists(folder() / "workspace"))
      stages.push_back(stage_for_files(folder() / "workspace", has_repository, provider, options));
    return stages;
  }

  EvalFile file_;
  ProviderNamed provider_named_;
};

}  // namespace

Evals read_evals(const fs::path& project, const ProviderNamed& provider_named,
                 const NameFilter& is_wanted) {
  Evals all;
  std::error_code missing;
  const fs::path top = (project / "evals").lexically_normal();
  for (const fs::path& folder :
       std::set<fs::path>(fs::directory_iterator(top, missing), fs::directory_iterator())) {
    const std::string name = folder.filename();
    if (name.starts_with('.') || !is_wanted(name) || !fs::is_directory(folder)) continue;
    if (fs::exists(folder / "task.toml") && !fs::exists(folder / "eval.toml")) {
      std::ranges::move(read_tasks(folder, is_wanted), std::back_inserter(all));
    } else {
      all.push_back(std::make_shared<TomlEval>(project, folder, provider_named));
    }
  }
  return all;
}

}  // namespace sandfork::evals
