#include "evals/attempt/attempt_recorder.hpp"

#include <algorithm>

#include "agents/core/definition.hpp"
#include "agents/core/turn_ending.hpp"
#include "api/capability_checks.hpp"
#include "api/values/network_values.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"
#include "diff/workspace.hpp"
#include "environments/environment.hpp"
#include "evals/attempt/attempt_record.hpp"

namespace sandfork::evals {

bool is_left_out_of_diffs(const std::filesystem::path& path) {
  return std::ranges::any_of(
      path, [](const auto& name) { return diff::is_unlisted_name(name.native()); });
}

std::vector<std::string> review_provider(const Experiment& experiment, const Provider& provider) {
  if (!experiment.agent.needs_sandbox()) return {};
  const ModelOptions& model = experiment.model;
  if (!model.script.empty() || !model.replay.empty() || !model.record.empty())
    require_capability(provider, Capability::broker,
                       "scripts and recordings, which need the broker");
  const Capabilities capabilities = provider.capabilities();
  const agents::Definition& definition = agents::Definition::of(experiment.agent);
  std::vector<std::string> notices;
  if (!capabilities.supports(Capability::broker) &&
      (definition.api || !definition.mcp_servers.empty())) {
    notices.push_back(
        provider.name() + " has no broker, so " + definition.name +
        " gets its keys as variables in the sandbox, needs a network that reaches its "
        "model, and leaves no trace");
  }
  if (!capabilities.supports(Capability::snapshot)) {
    notices.push_back(provider.name() +
                      " has no snapshots, so each attempt and its grading install afresh, and no "
                      "turn can be reopened");
  } else if (!capabilities.supports(Capability::live_snapshot)) {
    notices.push_back("a snapshot on " + provider.name() +
                      " ends processes, so a turn that leaves one "
                      "running has none, and cannot be reopened or graded again");
  }
  return notices;
}

CreateOptions copy_of(const SnapshotRef& snapshot, const EnvironmentOptions& environment,
                      const std::stop_token& stop) {
  // An imported snapshot lacks the variables, and must not choose where they can be sent.
  return environments::with_settings_of(environment,
                                        {.from = snapshot,
                                         .env = environment.env,
                                         .network = policy_or_default(environment.network),
                                         .stop = stop,
                                         .host_env = environment.host_env});
}

void note_fault(Attempt& attempt, const std::string& fault) {
  attempt.verdict = Verdict::errored;
  attempt.reason += (attempt.reason.empty() ? "" : "; then ") + fault;
}

AttemptRecorder::AttemptRecorder(const Experiment& experiment, const Sandbox* sandbox,
                                 bool is_untouched, const ConversationOptions& options,
                                 Attempt& attempt)
    : sandbox_(sandbox),
      attempt_(&attempt),
      conversation_(sandbox != nullptr ? experiment.agent.start(*sandbox, options)
                                       : experiment.agent.start(options)),
      time_left_(experiment.timeout) {
  for (const Json& skill : Json::parse(attempt.setup)["skills"].items())
    std::ranges::move(
        skill["name"].is_text() ? std::vector{skill["name"].text()} : skill["skills"].texts(),
        std::back_inserter(attempt.skills_installed));
  if (sandbox == nullptr) return;
  attempt.provider = sandbox->provider().name();
  const std::string real_path = sandbox->run("pwd -P", {.stop = options.stop}).out;
  attempt.workspace =
      real_path.starts_with('/') ? real_path.substr(0, real_path.size() - 1) : sandbox->cwd();
  const bool has_hooks =
      options.resume.empty() && !agents::Definition::of(experiment.agent).post_setup.empty();
  if (ChangeRecorder::needs_snapshots(*sandbox) && (!is_untouched || has_hooks))
    base_ = sandbox->snapshot({new_snapshot_name(attempt.run)}).id;
  changes_.emplace(*sandbox, base_, options.stop, attempt);
}

AttemptRecorder::~AttemptRecorder() {
  best_effort([this] { sum_up_changes(); });
  if (!base_.empty()) best_effort([this] { sandbox_->provider().delete_snapshot(base_); });
}

void AttemptRecorder::sum_up_changes() {
  if (changes_) changes_->sum_up();
}

void AttemptRecorder::finish() {
  sum_up_changes();
  conversation_.close();
}

const std::string& AttemptRecorder::reason_for_no_diff() const {
  static const std::string none;
  return changes_ ? changes_->reason_for_no_diff() : none;
}

/// Returns false if a snapshot would end a process that the next turn, or a check, may need.
bool AttemptRecorder::can_snapshot() const {
  const Capabilities& capabilities = sandbox_->capabilities();
  if (!capabilities.supports(Capability::snapshot)) return false;
  if (capabilities.supports(Capability::live_snapshot) ||
      !capabilities.supports(Capability::processes))
    return true;
  return std::ranges::all_of(sandbox_->processes().list(), [](const ProcessInfo& process) {
    return process.exit && !process.left_children;
  });
}

void AttemptRecorder::save(Turn turn) {
  SavedTurn& saved =
      attempt_->turns.emplace_back(SavedTurn{std::move(turn), "", conversation_.state()});
  std::vector<std::string>& skills = attempt_->skills_loaded;
  for (const Event& event : saved.events) {
    if (event.type == Event::Type::skill_loaded && std::ranges::count(skills, event.name) == 0)
      skills.push_back(event.name);
  }
  if (!changes_) return;
  // A snapshot may end the sandbox's processes or stop it, so a copy is made before it.
  const bool diffs_snapshots = ChangeRecorder::needs_snapshots(*sandbox_);
  if (!diffs_snapshots) changes_->add_turn();
  try {
    if (diffs_snapshots || can_snapshot())
      saved.snapshot = sandbox_->snapshot({new_snapshot_name(attempt_->run)}).id;
  } catch (const Error& error) {
    // Deep nesting is the agent's doing, unlike a full disk, which has the same error code.
    if (error.detail() != ErrorDetail::nested_too_deep) throw;
    if (diffs_snapshots) changes_->skip_turn(error.what());
    return;
  }
  if (diffs_snapshots) changes_->add_turn();
}

const Turn& AttemptRecorder::take(const std::function<Turn(const TurnOptions&)>& turn,
                                  TurnOptions& options) {
  using std::chrono::milliseconds;
  if (time_left_) options.timeout = std::min(*time_left_, options.timeout.value_or(*time_left_));
  save(turn(options));
  WaitContext{.stop = options.stop}.require();
  const auto used = std::chrono::ceil<milliseconds>(attempt_->turns.back().duration);
  for (Timeout* left : {&time_left_, &options.timeout}) {
    if (*left) *left = std::max(milliseconds(1), **left - used);
  }
  return attempt_->turns.back();
}

bool AttemptRecorder::converse(const std::string& prompt, const Answerer& answer,
                               TurnOptions options) {
  const auto end_as = [&](Ending ending, std::string reason) {
    attempt_->ended_by = ending;
    attempt_->verdict = agents::is_outside_fault(ending) ? Verdict::errored : Verdict::failed;
    attempt_->reason = std::move(reason);
    return false;
  };
  const Turn* turn =
      &take([&](const TurnOptions& each) { return conversation_.send(prompt, each); }, options);
  while (turn->status == TurnStatus::waiting) {
    std::vector<Answer> answers;
    for (const Event& event : turn->events) {
      if (event.type != Event::Type::input_requested) continue;
      auto text = answer(event);
      if (!text && !event.is_optional)
        return end_as(Ending::unanswered,
                      "the agent asked " + quote(event.text) + ", and there is no answer to that");
      answers.push_back({event.id, std::move(text).value_or("")});
    }
    turn = &take([&](const TurnOptions& each) { return conversation_.respond(answers, each); },
                 options);
  }
  return turn->status == TurnStatus::completed ||
         end_as(turn->ended_by,
                turn->error() + (turn->timed_out && attempt_->turns.size() > 1
                                     ? " in turn " + std::to_string(attempt_->turns.size())
                                     : ""));
}

}  // namespace sandfork::evals
