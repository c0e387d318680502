// What a Ray task runs: one attempt, on this machine's store.
#pragma once

#include <string_view>

namespace sandfork::ray {

/// The one argument that makes the heavy program do so.
inline constexpr std::string_view kNodeMode = "--node";

/// A `main`. Reads an `Order` and `ProjectFiles` from stdin, each after its length in eight bytes,
/// and gives up when stdin ends. Prints an `Outcome`, whatever the verdict; or else the reason
/// why there is none. Returns a `NodeStatus`.
int run_node() noexcept;

}  // namespace sandfork::ray
