#pragma once

#include <map>
#include <mutex>
#include <semaphore>
#include <string>

#include "base/once.hpp"
#include "evals/runner/plan.hpp"

namespace sandfork::evals {

/// Prepares each pairing of a plan once, for however many attempts and threads ask for it. A
/// failure is tried again if it may pass, and is then kept, so that each attempt does not meet it
/// anew.
class Preparations {
 public:
  /// The most that are made at once is `at_once`.
  Preparations(const ProviderNamed& provider_named, std::size_t at_once);

  /// Null for an agent that needs no sandbox.
  const agents::Installation* installation(const Experiment& experiment, const TaskOptions& task);
  const Digests& digests(const Plan::Pairing& pairing, const TaskOptions& task);
  /// Both have inspected the eval, so they throw a `Mistake` if it has one.
  const Start& start(const Plan::Pairing& pairing, const TaskOptions& task);
  /// For grading that attempt again. It has the snapshot that the attempt began with, or one that
  /// is prepared anew if `gc` has deleted that or `prepare` has been edited.
  const Start& start_of(const Plan::Pairing& pairing, const Attempt& attempt,
                        const TaskOptions& task);
  /// Throws only a `Mistake`: any other failure to prepare costs only the attempts that it hits.
  /// `graded` is null, or the attempt that is to be graded again.
  void find_mistakes(const Plan::Pairing& pairing, const Attempt* graded, const TaskOptions& task);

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
  std::map<const Plan::Pairing*, Once<Digests>> digests_;
  /// By pairing, and by the snapshot that an earlier attempt began with, if any.
  std::map<std::pair<const Plan::Pairing*, std::string>, Once<Start>> starts_;
};

}  // namespace sandfork::evals
