// The programs that work on a store for the library: the keeper, the store helper and the image
// helper. They are programs because a process with threads cannot enter a user namespace.
#pragma once

#include <functional>

#include "base/ipc/channel.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

/// A helper starts with a channel to its client and the store's folder as these descriptors.
inline constexpr int kClientFd = 3;
inline constexpr int kStoreFd = 4;

/// A helper's `main`. Works in the store's folder, and reports what `work` throws to the client.
int run_helper(const std::function<void(Channel& client, const Store& store)>& work) noexcept;

/// For work that nobody waits for. There is no way back.
void lower_priority();

/// A helper's line to its client during long work. A step or a wait throws `cancelled` if the
/// client has given up.
class Reporter {
 public:
  explicit Reporter(Channel& client) : client_(&client) {}

  void step(const std::string& text);
  /// Says nothing within half a second of the start, or of the last step.
  void step_if_slow(const std::string& text);
  void notice(const std::string& text);

  /// Waits until `fd` is readable, or the deadline.
  bool wait(int fd, Deadline deadline = {}) const;
  void require_wanted() const { wait(-1, Clock::now()); }

 private:
  Channel* client_;
  Clock::time_point last_step_ = Clock::now();
};

}  // namespace sandfork::store
