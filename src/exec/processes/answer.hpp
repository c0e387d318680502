#pragma once

#include <utility>

#include "base/ipc/channel.hpp"

namespace sandfork::exec {

/// Sends a short last message without waiting, and hangs up. Does nothing on a closed channel.
template <wire::Message M>
void answer(Channel& caller, const M& message, std::initializer_list<int> fds = {}) {
  if (!caller) return;
  Channel last = std::exchange(caller, {});
  last.queue(message, fds);
  last.flush();
}

}  // namespace sandfork::exec
