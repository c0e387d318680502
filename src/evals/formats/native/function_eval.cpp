// Implements `Eval` for an eval that is a function in the user's program.
#include <set>

#include "agents/core/turn_ending.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/checks/judge.hpp"
#include "evals/core/eval_folders.hpp"
#include "evals/core/fault_attribution.hpp"
#include "evals/core/verdict.hpp"
#include "evals/grading/grading_sandbox.hpp"

namespace sandfork::evals {
namespace {

namespace fs = std::filesystem;

void require_fraction(const std::string& what, double value) {
  const bool is_within = value >= 0 && value <= 1;
  if (!is_within) fail_input(what + " must be from 0 to 1");
}

/// Whether the error says that a sandbox's file is missing, or cannot be read as a file.
bool is_missing_file(const std::exception& error) {
  const auto* ours = dynamic_cast<const Error*>(&error);
  if (ours == nullptr || !ours->operation().starts_with("files.")) return false;
  return ours->code() == ErrorCode::not_found ||
         (ours->code() == ErrorCode::invalid_input && ours->operation() == "files.read");
}

GradingRules rules_of(const DefinedEval& eval) {
  return {.tests = eval.tests, .carry = eval.carry};
}

class LiveTrial final : public Trial {
 public:
  LiveTrial(const DefinedEval& eval, const Candidate& candidate, const StartPoint& start,
            Attempt& attempt, const TaskOptions& options)
      : eval_(&eval),
        candidate_(&candidate),
        start_(&start),
        attempt_(&attempt),
        stop_(options.stop),
        sandbox_(start.open(options)),
        recorder_(within_timeout(candidate.experiment, eval.timeout),
                  sandbox_ ? &*sandbox_ : nullptr, true,
                  {.model = candidate.experiment.model, .stop = stop_}, attempt) {}

  void run() {
    try {
      eval_->run(*this);
    } catch (const std::exception& error) {
      // The function may rely on work that the agent did not get to do.
      const bool is_agents = attempt_->ended_by == Ending::none
                                 ? !attempt_->turns.empty() && is_missing_file(error)
                                 : !agents::is_outside_fault(attempt_->ended_by);
      if (!is_agents || stop_.stop_requested()) throw;
      fail_gate("the eval's function", error.what());
    }
    WaitContext{.stop = stop_}.require();  // A cancelled function may have returned early.
    if (attempt_->turns.empty())
      fail_input("the eval's function gave the agent no prompt" +
                 (attempt_->checks.empty() ? "" : "; " + attempt_->checks.back().label));
    if (!agents::is_outside_fault(attempt_->ended_by)) {
      set_verdict(attempt_->checks, *attempt_);
      // A function can also check by assertions, which leave no result when they hold.
      if (attempt_->verdict == Verdict::ungraded) attempt_->verdict = Verdict::passed;
    }
    tear_down(recorder_);
  }

  const Attempt& attempt() const override { return *attempt_; }
  std::stop_token stop() const override { return stop_; }
  void start_over() override { recorder_.start_over(); }

  const Sandbox& sandbox() const override {
    if (!sandbox_)
      fail(ErrorCode::unsupported, "the agent " + quote(attempt_->agent) + " has no sandbox");
    return *sandbox_;
  }

  bool send(const std::string& prompt, const Answerer& answer) override {
    if (trimmed(prompt).empty()) fail_input("the prompt is empty");
    const auto ask = [&](const Event& request) { return answer ? answer(request) : std::nullopt; };
    if (attempt_->ended_by != Ending::none) {
      if (attempt_->verdict == Verdict::failed)
        fail_gate("takes every prompt", "the eval had a further one");
      return false;
    }
    recorder_.converse(prompt, ask, {.stop = stop_});
    if (agents::is_outside_fault(attempt_->ended_by) || attempt_->ended_by == Ending::unanswered)
      return false;
    recorder_.sum_up_changes();
    if (!recorder_.reason_for_no_diff().empty())
      fail(ErrorCode::exhausted, recorder_.reason_for_no_diff());
    return true;
  }

  Sandbox fork() const override {
    if (attempt_->turns.empty())
      fail(ErrorCode::unsupported, "there is no turn to grade yet; send a prompt first");
    GradingSandbox grading =
        open_with_tests(rules_of(*eval_), *start_, *attempt_, &sandbox(), stop_);
    const Provider& provider = grading.sandbox.provider();
    if (grading.env.empty() || !provider.capabilities().supports(Capability::snapshot))
      return std::move(grading.sandbox);
    // The function runs its own commands, so the guard's variables must be set on the sandbox.
    const Snapshot ready = grading.sandbox.snapshot({new_snapshot_name(attempt_->run)});
    const ScopeGuard remove([&] { provider.delete_snapshot(ready); });
    CreateOptions options = copy_of(ready, start_->environment, stop_);
    for (const auto& [name, value] : grading.env) {
      options.env[name] = value;
      options.host_env.erase(name);
    }
    return create_sandbox(options);
  }

  CheckResult check(const std::string& label, double score, const std::string& reason,
                    const CheckOptions& options) override {
    require_fraction("the score of " + quote(label), score);
    return add({.label = label, .find = [&](const Evidence&) { return Judgement{score, reason}; }},
               options);
  }

  CheckResult judge(const std::string& question, const CheckOptions& options) override {
    const auto ask = [&](const Evidence&) {
      return Judge(candidate_->experiment).ask(question, *attempt_, stop_);
    };
    return add({.label = question, .find = ask, .passes_at = kJudgePassesAt, .question = question},
               options);
  }

 private:
  CheckResult add(Check check, const CheckOptions& options) {
    check.passes_at = options.at_least.value_or(check.passes_at);
    require_fraction("`at_least` of " + quote(check.label), check.passes_at);
    const bool has_fit_weight = !options.weight || (*options.weight > 0 && *options.weight <= 1e6);
    if (!has_fit_weight)
      fail_input("the weight of " + quote(check.label) + " must be over 0, and at most a million");
    check.weight = options.weight;
    return attempt_->checks.emplace_back(check.make({}));
  }

  void fail_gate(std::string label, std::string reason) const {
    attempt_->checks.push_back(
        {.label = std::move(label), .verdict = Verdict::failed, .reason = std::move(reason)});
  }

  const DefinedEval* eval_;
  const Candidate* candidate_;
  const StartPoint* start_;
  Attempt* attempt_;
  std::stop_token stop_;
  std::optional<Sandbox> sandbox_;
  AttemptRecorder recorder_;
};

class FunctionEval final : public Eval {
 public:
  explicit FunctionEval(DefinedEval eval) : Eval(eval.name), eval_(std::move(eval)) {
    if (!eval_.run) refuse("it has no function");
    for (const fs::path& folder : {eval_.workspace, eval_.tests}) {
      if (!folder.empty() && !fs::is_directory(folder))
        refuse(quote(folder.native()) + " is not a folder");
    }
    require_usable_tests(eval_.tests);
    for (const std::string& path : eval_.carry)
      trying_to("carry a path over for the eval " + quote(name()),
                [&] { validate_carried_path(path); });
  }

  void require_compatible(const Experiment& experiment, bool /*is_for_regrading*/) const override {
    if (experiment.agent.needs_sandbox()) environment(experiment.environment);
    if (Candidate{experiment}.runs_solution) refuse("it has no solution for the oracle");
  }

  std::string reason_not_to_regrade() const override {
    return "its function both prompts and checks";
  }

  StartPoint prepare(const Experiment& experiment, const agents::Installation* installation,
                     const TaskOptions& options) const override {
    if (installation == nullptr) return {experiment.environment};
    environments::TemplateExtension extension{.purpose = experiment.name + " " + name()};
    if (!eval_.workspace.empty())
      extension.stages = {
          stage_for_files(eval_.workspace, false, experiment.environment.provider, options)};
    return StartPoint::prepare(environment_for(experiment), *installation, extension, options);
  }

  void attempt(const Candidate& candidate, const StartPoint& start, Attempt& attempt,
               const TaskOptions& options) const override {
    LiveTrial(eval_, candidate, start, attempt, options).run();
  }

  void grade(const Candidate& /*candidate*/, const StartPoint& /*start*/, Attempt& /*attempt*/,
             const GradeOptions& /*options*/) const override {
    refuse(reason_not_to_regrade());
  }

  GradingSandbox open_for_grading(const StartPoint& start, const Attempt& attempt,
                                  const std::stop_token& stop) const override {
    return open_with_tests(rules_of(eval_), start, attempt, nullptr, stop);
  }

 private:
  Digests own_digests(const Experiment& experiment, const TaskOptions& options) const override {
    const auto of = [&](const fs::path& files) {
      return digest_of_all({digest_of_folder(files, provider_for(experiment), options)});
    };
    Digests all{{"workspace", of(eval_.workspace)},
                {"tests", of(eval_.tests)},
                {"timeout", eval_.timeout ? std::to_string(eval_.timeout->count()) : ""}};
    if (!eval_.revision.empty()) all["function"] = digest_of_all({eval_.revision});
    return all;
  }

  [[noreturn]] void refuse(const std::string& why) const {
    fail_input("the eval " + quote(name()) + ": " + why);
  }

  DefinedEval eval_;
};

}  // namespace

Evals adopt_evals(const std::vector<DefinedEval>& defined, const NameFilter& is_wanted) {
  Evals all;
  std::set<std::string> names;
  for (const DefinedEval& eval : defined) {
    validate_name("eval", eval.name);
    if (!names.insert(eval.name).second) fail_input("two evals are named " + quote(eval.name));
    if (is_wanted(eval.name)) all.push_back(std::make_shared<FunctionEval>(eval));
  }
  return all;
}

}  // namespace sandfork::evals
