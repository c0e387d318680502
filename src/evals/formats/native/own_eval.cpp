// Attempts at an eval in our own format.
#include <algorithm>
#include <set>

#include "agents/core/ending.hpp"
#include "api/supported.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "environments/project.hpp"
#include "evals/core/blame.hpp"
#include "evals/core/folders.hpp"
#include "evals/formats/native/eval_file.hpp"
#include "evals/formats/native/inspection.hpp"
#include "evals/formats/native/own_grading.hpp"
#include "evals/formats/native/tool_names.hpp"

namespace sandfork::evals {
namespace {

namespace fs = std::filesystem;
using environments::Setting;

class OwnEval final : public Eval {
 public:
  OwnEval(const fs::path& project, const fs::path& folder, ProviderNamed provider_named)
      : Eval(folder.filename()),
        file_(EvalFile::read(project, folder)),
        provider_named_(std::move(provider_named)) {}

  void require_fit(const Experiment& experiment, bool is_for_regrading) const override {
    const EnvironmentOptions settings = environment_for(experiment);
    if (experiment.agent.needs_sandbox() && !is_for_regrading) environment(settings);
    if (file_.top["environment"]["prepare"])
      environments::require_unix_steps(settings, folder() / "workspace");
    if (!file_.grading.setup_allow.empty())
      require_capability(settings.provider, Capability::network_change, "`setup_allow`");
    for (std::size_t i = 0; i < file_.checks.size(); ++i)
      require_fit(file_.checks[i], file_.table_of(i), experiment, is_for_regrading);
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

  Start prepare(const Experiment& experiment, const agents::Installation* installation,
                const TaskOptions& options) const override {
    const EnvironmentOptions settings = environment(environment_for(experiment)).options();
    if (installation == nullptr) return {settings};
    const Setting own = file_.top["environment"];
    environments::Extension extension{.purpose = experiment.name + " " + name(),
                                      .ignores_dockerfile = static_cast<bool>(own["image"])};
    // Its own steps need its files. Otherwise all evals share the project's.
    (own["prepare"] ? extension.early_stages : extension.stages) =
        stages_for_files(settings.provider, options);
    return Start::prepare(settings, *installation, extension, options);
  }

  bool is_prepared_first() const override { return true; }

  void inspect(const Experiment& experiment, const Start& start,
               const TaskOptions& options) const override {
    inspect_checks(file_, experiment, start, options);
  }

  void attempt(const Candidate& candidate, const Start& start, Attempt& attempt,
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
      recorder.start_over();  // It ends an agent that still waits for an answer.
      recorder.sum_up_changes();
      // The checks on files, the judge and the guard of the test runners all rely on the changes.
      if (!recorder.reason_for_no_diff().empty() && has_checks())
        fail(ErrorCode::exhausted, recorder.reason_for_no_diff());
      attempt.is_regradable = !own || !attempt.turns.back().snapshot.empty();
      grade(candidate, start, attempt, {.sandbox = sandbox, .stop = stop});
    }
    tear_down(recorder);
  }

  void grade(const Candidate& candidate, const Start& start, Attempt& attempt,
             const GradeOptions& options) const override {
    grade_by_file(file_, candidate, start, attempt, options);
  }

  GradingSandbox open_for_grading(const Start& start, const Attempt& attempt,
                                  const std::stop_token& stop) const override {
    Sandbox sandbox = copy_for_grading(start, attempt, nullptr,
                                       paths_to_grade(file_, start, attempt, stop), stop);
    Env env = set_up_grading(sandbox, file_.grading, attempt, stop);
    return {std::move(sandbox), std::move(env)};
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

  static void require_fit(const Check& check, const Setting& table, const Experiment& experiment,
                          bool is_for_regrading) {
    const std::string who = "the experiment " + quote(experiment.name);
    const std::string& agent = experiment.agent.name();
    if (check.needs_sandbox && !experiment.agent.needs_sandbox())
      table.refuse("it needs a sandbox, and the agent of " + who +
                   " has none; list that one's `evals`");
    if (check.needs_reports && agent == "command")
      table.refuse(
          "the agent of " + who +
          " is a command, which reports no tools, skills or usage; list that one's `evals`");
    for (const std::string& tool : check.tools)
      table.checking([&] { require_known_tool(tool, experiment.agent); });
    if (is_for_regrading) return;
    if (check.needs_cost && !experiment.model.prices && (agent == "codex" || agent == "bub"))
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
      all.push_back(std::make_shared<OwnEval>(project, folder, provider_named));
    }
  }
  return all;
}

}  // namespace sandfork::evals
