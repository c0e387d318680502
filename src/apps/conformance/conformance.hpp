// The checks of `providers check`, which test a provider with a user's real account. Unlike
// tests/contract, they need only a shell and the usual tools, and share a few sandboxes.
#pragma once

#include <functional>
#include <string>

#include <sandfork/provider.hpp>

namespace sandfork::conformance {

struct CheckOutcome {
  std::string name{};
  /// The verdict is `passed`, `failed` or `skipped`.
  std::string verdict{};
  std::string reason{};
};

/// Runs every check, and leaves nothing behind. Throws if it cannot create a first sandbox.
void check_provider(const Provider& provider, const TaskOptions& options,
                    const std::function<void(const CheckOutcome&)>& on_outcome);

}  // namespace sandfork::conformance
