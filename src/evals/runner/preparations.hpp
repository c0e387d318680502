// Prepares each pairing of a plan once, however many attempts and threads ask for it.
#pragma once

#include <map>
#include <mutex>
#include <semaphore>
#include <string>

#include "base/once.hpp"
#include "evals/runner/run_plan.hpp"

namespace sandfork::evals {

/// A transient failure is retried. The final failure is cached, so each attempt does not repeat it.
class Preparations {
 public:
  /// At most `at_once` pairings are prepared at the same time.
  Preparations(const ProviderNamed& provider_named, std::size_t at_once);

  /// Returns null for an agent that needs no sandbox.
  const agents::Installation* installation(const Experiment& experiment, const TaskOptions& task);
  const Digests& digests(const RunPlan::Pairing& pairing, const TaskOptions& task);
  /// Prepares the pairing and runs its preflight, which throws a `Mistake` if the eval has one.
  const StartPoint& start(const RunPlan::Pairing& pairing, const TaskOptions& task);
  /// Does the same for grading an attempt again. The result has the snapshot that the attempt began
  /// with, or a new one if `gc` has deleted that snapshot or `prepare` has been edited.
  const StartPoint& start_of(const RunPlan::Pairing& pairing, const Attempt& attempt,
                             const TaskOptions& task);
  /// Throws only a `Mistake`: any other failure to prepare costs only the attempts that it hits.
  /// `graded` is null, or the attempt that is to be graded again.
  void find_mistakes(const RunPlan::Pairing& pairing, const Attempt* graded,
                     const TaskOptions& task);

 private:
  template <class Key, class Value>
  Once<Value>& slot(std::map<Key, Once<Value>>& slots, const Key& key) {
    const std::scoped_lock lock(mutex_);
    return slots[key];
  }

  const ProviderNamed* provider_named_;
  std::counting_semaphore<> room_;
  std::mutex mutex_;
  std::map<std::string, Once<agents::Installation>> installations_;
  std::map<const RunPlan::Pairing*, Once<Digests>> digests_;
  /// The key is the pairing, and the snapshot that an earlier attempt began with, if any.
  std::map<std::pair<const RunPlan::Pairing*, std::string>, Once<StartPoint>> starts_;
};

}  // namespace sandfork::evals
