// The contract, for a user's real account. Unlike the tests of tests/contract, it needs only a
// shell and the usual tools in the provider's default image, and it shares a few sandboxes among
// its checks.
#pragma once

#include <functional>
#include <string>

#include <sandfork/provider.hpp>

namespace sandfork::conformance {

struct Outcome {
  std::string name{};
  /// `passed`, `failed` or `skipped`.
  std::string verdict{};
  std::string reason{};
};

/// Throws if it cannot make a first sandbox. Leaves nothing behind.
void check_provider(const Provider& provider, const TaskOptions& options,
                    const std::function<void(const Outcome&)>& on_outcome);

}  // namespace sandfork::conformance
