#pragma once

#include <functional>

namespace sandfork::network {

/// Moves this thread, and the threads that it starts, into a network namespace for good.
void enter_namespace(int network);

/// Runs `action` there, and waits for it. The sockets that it makes stay in that namespace.
void in_namespace(int network, const std::function<void()>& action);

}  // namespace sandfork::network
