#include "evals/runner/preparations.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/wait.hpp"
#include "environments/shell_script.hpp"
#include "evals/formats/native/preflight.hpp"

namespace sandfork::evals {
namespace {

/// Retries, since a pull, a download or a clone can fail briefly. A timeout would only recur.
template <class Action>
auto with_retries(const Experiment& experiment, const TaskOptions& task, const Action& action) {
  using namespace std::chrono_literals;
  for (Backoff backoff(experiment.retries, 2s, 1min);;) {
    try {
      return action();
    } catch (const Error& error) {
      if (!error.retryable() || error.code() == ErrorCode::timeout ||
          !backoff.pause({.stop = task.stop}))
        throw;
      if (task.on_progress)
        task.on_progress({Progress::Kind::notice, std::string("trying again: ") + error.what()});
    }
  }
}

}  // namespace

Preparations::Preparations(const ProviderNamed& provider_named, std::size_t at_once)
    : provider_named_(&provider_named),
      room_(static_cast<std::ptrdiff_t>(std::max<std::size_t>(at_once, 1))) {}

const agents::Installation* Preparations::installation(const Experiment& experiment,
                                                       const TaskOptions& task) {
  if (!experiment.agent.needs_sandbox()) return nullptr;
  return &slot(installations_, experiment.name).get([&] {
    return with_retries(experiment, task, [&] {
      return agents::Installation(agents::Definition::of(experiment.agent),
                                  experiment.environment.provider, task);
    });
  });
}

const Digests& Preparations::digests(const RunPlan::Pairing& pairing, const TaskOptions& task) {
  return slot(digests_, &pairing).get([&] {
    return pairing.eval->digests(pairing.candidate->experiment, task);
  });
}

const StartPoint& Preparations::start(const RunPlan::Pairing& pairing, const TaskOptions& task) {
  const Experiment& experiment = pairing.candidate->experiment;
  return slot(starts_, {&pairing, ""}).get([&] {
    const agents::Installation* agent = installation(experiment, task);
    room_.acquire();
    const ScopeGuard make_room([this] { room_.release(); });
    WaitContext{.stop = task.stop}.require();
    return with_retries(experiment, task, [&] {
      StartPoint start = pairing.eval->prepare(
          experiment, agent, {task.stop, pairing.mask().before(task.on_progress)});
      preflight_agent(experiment, start, task);
      pairing.eval->preflight(experiment, start, task);
      return start;
    });
  });
}

const StartPoint& Preparations::start_of(const RunPlan::Pairing& pairing, const Attempt& attempt,
                                         const TaskOptions& task) {
  // A Harbor task needs its image as well as the snapshot, so it is always prepared in full.
  if (attempt.base.empty() || !pairing.eval->is_prepared_first()) return start(pairing, task);
  const Experiment& experiment = pairing.candidate->experiment;
  return slot(starts_, {&pairing, attempt.base}).get([&] {
    StartPoint earlier{pairing.eval->environment_for(experiment), attempt.base};
    Provider& provider = earlier.environment.provider;
    if (!attempt.provider.empty() && attempt.provider != provider.name()) {
      provider = (*provider_named_)(attempt.provider);
      earlier.environment.limits = attempt.limits;
    }
    const bool is_outdated = attempt.digests.contains("prepare") &&
                             attempt.digests.at("prepare") != digests(pairing, task).at("prepare");
    if (is_outdated || !provider.find_snapshot(attempt.base)) return start(pairing, task);
    pairing.eval->preflight(experiment, earlier, task);
    return earlier;
  });
}

void Preparations::find_mistakes(const RunPlan::Pairing& pairing, const Attempt* graded,
                                 const TaskOptions& task) {
  try {
    graded != nullptr ? start_of(pairing, *graded, task) : start(pairing, task);
  } catch (const environments::Mistake&) {
    throw;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): each attempt rethrows it.
  }
}

}  // namespace sandfork::evals
