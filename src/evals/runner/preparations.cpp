#include "evals/runner/preparations.hpp"

#include <algorithm>

#include "base/backoff.hpp"
#include "base/errors.hpp"
#include "environments/shell_script.hpp"
#include "evals/formats/native/inspection.hpp"

namespace sandfork::evals {
namespace {

/// A pull, a download or a clone can fail for a moment. A build that ran out of time would again.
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

const Digests& Preparations::digests(const Plan::Pairing& pairing, const TaskOptions& task) {
  return slot(digests_, &pairing).get([&] {
    return pairing.eval->digests(pairing.candidate->experiment, task);
  });
}

const Start& Preparations::start(const Plan::Pairing& pairing, const TaskOptions& task) {
  const Experiment& experiment = pairing.candidate->experiment;
  return slot(starts_, {&pairing, ""}).get([&] {
    const agents::Installation* agent = installation(experiment, task);
    room_.acquire();
    const ScopeGuard make_room([this] { room_.release(); });
    WaitContext{.stop = task.stop}.require();
    return with_retries(experiment, task, [&] {
      Start start = pairing.eval->prepare(experiment, agent,
                                          {task.stop, pairing.mask().before(task.on_progress)});
      inspect_agent(experiment, start, task);
      pairing.eval->inspect(experiment, start, task);
      return start;
    });
  });
}

const Start& Preparations::start_of(const Plan::Pairing& pairing, const Attempt& attempt,
                                    const TaskOptions& task) {
  // A Harbor task's start has more than a snapshot.
  if (attempt.base.empty() || !pairing.eval->is_prepared_first()) return start(pairing, task);
  const Experiment& experiment = pairing.candidate->experiment;
  return slot(starts_, {&pairing, attempt.base}).get([&] {
    Start earlier{pairing.eval->environment_for(experiment), attempt.base};
    Provider& provider = earlier.environment.provider;
    if (!attempt.provider.empty() && attempt.provider != provider.name()) {
      provider = (*provider_named_)(attempt.provider);
      earlier.environment.limits = attempt.limits;
    }
    const bool is_outdated = attempt.digests.contains("prepare") &&
                             attempt.digests.at("prepare") != digests(pairing, task).at("prepare");
    if (is_outdated || !provider.find_snapshot(attempt.base)) return start(pairing, task);
    pairing.eval->inspect(experiment, earlier, task);
    return earlier;
  });
}

void Preparations::find_mistakes(const Plan::Pairing& pairing, const Attempt* graded,
                                 const TaskOptions& task) {
  try {
    graded != nullptr ? start_of(pairing, *graded, task) : start(pairing, task);
  } catch (const environments::Mistake&) {
    throw;
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it is kept for the attempts.
  }
}

}  // namespace sandfork::evals
