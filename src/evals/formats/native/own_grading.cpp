#include "evals/formats/native/own_grading.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/once.hpp"
#include "base/wait.hpp"
#include "evals/checks/judge.hpp"
#include "evals/core/verdict.hpp"
#include "evals/grading/outside_changes.hpp"
#include "evals/grading/tampering.hpp"

namespace sandfork::evals {
namespace {

using Paths = std::vector<std::string>;

class Grading {
 public:
  Grading(const EvalFile& file, const Candidate& candidate, const Start& start, Attempt& attempt,
          const GradeOptions& options)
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
      paths_ = paths_to_grade(*file_, *start_, *attempt_, stop);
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

  /// Adds what a reader should know of the verdict, which stays as it is.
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
  const Start* start_;
  Attempt* attempt_;
  const GradeOptions* options_;
  std::vector<CheckResult> earlier_;
  /// These three are made when the first command needs them.
  Paths paths_;
  std::optional<Sandbox> copy_;
  Once<Grader> grader_;
};

}  // namespace

Paths paths_to_grade(const EvalFile& file, const Start& start, const Attempt& attempt,
                     const std::stop_token& stop) {
  return file.is_live ? Paths{kWholeMachine}
                      : carried_paths(file.grading, start, attempt.workspace, stop);
}

void grade_by_file(const EvalFile& file, const Candidate& candidate, const Start& start,
                   Attempt& attempt, const GradeOptions& options) {
  Grading(file, candidate, start, attempt, options).run();
}

}  // namespace sandfork::evals
