// What the keeper, the store helper and the image helper share: start-up and progress reports. They
// are separate programs because a process with threads cannot enter a user namespace.
#pragma once

#include <functional>
#include <string>

#include "base/ipc/channel.hpp"
#include "base/sys/lock.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

/// A helper starts with a channel to its client and the store's folder as these descriptors.
inline constexpr int kClientFd = 3;
inline constexpr int kStoreFd = 4;

/// Runs `work` as a helper's `main`, in the store's folder. An exception is sent to the client, or
/// logged if `work` has closed the channel.
int run_helper(const std::function<void(Channel& client, const Store& store)>& work) noexcept;

/// Lowers this process's priority for good, before work that nobody waits for.
void lower_priority();

/// Reports a helper's progress to its client. A step or a wait throws `cancelled` if the client has
/// given up.
class ProgressReporter {
 public:
  explicit ProgressReporter(Channel& client) : client_(&client) {}

  void step(const std::string& text);
  /// Reports the step only if half a second has passed since the start or the last step.
  void step_if_slow(const std::string& text);
  void notice(const std::string& text);

  /// Waits until `fd` is readable, and returns false if the deadline comes first.
  bool wait(int fd, Deadline deadline = {}) const;
  void check_cancelled() const { wait(-1, Clock::now()); }

 private:
  Channel* client_;
  Clock::time_point last_step_ = Clock::now();
};

/// Locks a folder of the store, and makes it if need be. If another process holds the lock, this
/// reports `notice` once and waits.
Lock lock_folder(const Store& store, const std::string& folder, const std::string& notice,
                 ProgressReporter& reporter);

}  // namespace sandfork::store
