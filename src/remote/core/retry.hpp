#pragma once

#include <chrono>

#include <sandfork/error.hpp>

#include "base/wait.hpp"

namespace sandfork::remote {

/// Asks until `is_done`, ever less often. Fails with `unavailable` and `what` after `limit`.
void poll_until(const std::function<bool()>& is_done, const std::string& what,
                const WaitContext& wait_context = {},
                std::chrono::seconds limit = std::chrono::minutes(10));

}  // namespace sandfork::remote
