#pragma once

#include <functional>

namespace sandfork::network {

/// Runs `action` in a network namespace, and waits for it. The sockets that it makes stay there.
void in_namespace(int network, const std::function<void()>& action);

}  // namespace sandfork::network
