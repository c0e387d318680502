#include "evals/attempt/change_recorder.hpp"

#include <thread>

#include "agents/install/extensions.hpp"
#include "api/state.hpp"
#include "base/errors.hpp"
#include "base/wait.hpp"

namespace sandfork::evals {
namespace {

/// A stop token that is triggered a few seconds after the caller's.
class GracePeriod {
 public:
  explicit GracePeriod(const std::stop_token& stop)
      : start_(stop, [this] {
          timer_ = std::jthread([this](const std::stop_token& over) {
            best_effort([&] { sleep_for(std::chrono::seconds(5), {.stop = over}); });
            source_.request_stop();
          });
        }) {}

  std::stop_token token() const { return source_.get_token(); }

 private:
  std::stop_source source_;
  std::jthread timer_;
  std::stop_callback<std::function<void()>> start_;
};

WorkspaceDiffDriver* diff_driver_of(const Sandbox& sandbox) {
  if (!sandbox.capabilities().supports(Capability::diff)) return nullptr;
  return dynamic_cast<WorkspaceDiffDriver*>(&Internals::driver_of(sandbox.provider()));
}

/// Whether an agent's files can cause this error while they are copied: by their size, modes or
/// types, or by changing meanwhile.
bool can_come_from_files(ErrorCode code) {
  using enum ErrorCode;
  return code == exhausted || code == permission || code == invalid_input || code == not_found;
}

}  // namespace

bool ChangeRecorder::needs_snapshots(const Sandbox& sandbox) {
  return diff_driver_of(sandbox) != nullptr;
}

ChangeRecorder::ChangeRecorder(const Sandbox& sandbox, std::string base, std::stop_token stop,
                               Attempt& attempt)
    : sandbox_(&sandbox), attempt_(&attempt), first_{std::move(base)}, stop_(std::move(stop)) {
  if (!needs_snapshots(sandbox)) {
    has_start_ = attempt_to([&](const std::stop_token&) {
      first_.copy = copy_workspace(sandbox, attempt.workspace, stop_);
    });
  }
  latest_ = patched_ = first_;
}

bool ChangeRecorder::attempt_to(const std::function<void(const std::stop_token&)>& action) {
  try {
    action(GracePeriod(stop_).token());
    return true;
  } catch (const Error& error) {
    const bool is_cancelled = error.code() == ErrorCode::cancelled;
    if (!is_cancelled && (needs_snapshots(*sandbox_) || !can_come_from_files(error.code()))) throw;
    reason_for_no_diff_ = is_cancelled ? "the diff was cancelled" : error.what();
    return false;
  }
}

std::vector<FileDiff> ChangeRecorder::compare(const State& before, bool with_ignored_edits,
                                              const std::stop_token& stop) const {
  const WorkspaceDiffOptions options{
      attempt_->workspace, with_ignored_edits,
      attempt_->skills_installed.empty() ? "" : agents::kSkillInstruction};
  if (before.copy) return diff_copies(*before.copy, *latest_.copy, options, stop);
  return annotated(sandbox_->provider().name(), "diff", [&] {
    return diff_driver_of(*sandbox_)->diff_workspace(before.snapshot, latest_.snapshot, options,
                                                     stop);
  });
}

std::string ChangeRecorder::note_on_unknown() const {
  if (reason_for_no_diff_.empty()) return "";
  return "Left out: changes that could not be found, because " + reason_for_no_diff_ + "\n";
}

void ChangeRecorder::add_turn() {
  SavedTurn& turn = attempt_->turns.back();
  const bool is_first = std::exchange(is_first_turn_, false);
  const auto make_patch = [&](const std::stop_token& stop) {
    latest_ = first_.copy ? State{.copy = copy_workspace(*sandbox_, attempt_->workspace, stop)}
                          : State{turn.snapshot};
    is_summed_up_ = false;
    reason_for_no_diff_.clear();
    WorkspaceChanges changes = series_.add(compare(patched_, is_first, stop));
    patched_ = latest_;
    turn.patch = changes.patch;
    if (is_first) record(std::move(changes));
  };
  if (!has_start_ || !attempt_to(make_patch)) skip_turn(reason_for_no_diff_);
}

void ChangeRecorder::skip_turn(const std::string& reason) {
  reason_for_no_diff_ = reason;
  attempt_->turns.back().patch = note_on_unknown();
  is_summed_up_ = false;
}

void ChangeRecorder::sum_up() {
  if (is_summed_up_) return;
  WorkspaceChanges changes;
  if (latest_.snapshot != first_.snapshot || latest_.copy != first_.copy) {
    attempt_to([&](const std::stop_token& stop) {
      changes = PatchSeries().add(compare(first_, true, stop));
    });
  }
  record(std::move(changes));
}

void ChangeRecorder::record(WorkspaceChanges changes) {
  attempt_->changes = std::move(changes.changes);
  attempt_->patch = std::move(changes.patch.insert(0, note_on_unknown()));
  attempt_->ignored_patch = std::move(changes.ignored_patch);
  attempt_->left_out_of_patch = note_on_unknown() + changes.left_out;
  is_summed_up_ = true;
}

}  // namespace sandfork::evals
