// A deadline that a sandbox meets by itself, whether or not the program that set it still runs.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <sandfork/types.hpp>

namespace sandfork {

class Sandbox;

struct Expiry {
  enum class Action : std::uint8_t {
    destroy,
    /// A sandbox with no running process is stopped instead, which frees its memory.
    pause,
    stop,
  };
  /// How records spell each action, in the same order.
  static constexpr std::array<std::string_view, 3> kActionNames{"kill", "pause", "stop"};

  Time time{};
  Action action = Action::destroy;
};

/// A `SandboxDriver` also derives from this if its sandbox can have an expiry.
class ExpiryDriver {
 public:
  virtual ~ExpiryDriver() = default;
  virtual void set_expiry(const Expiry& expiry) = 0;
};

/// Replaces the sandbox's expiry, which applies once. If its time has passed, the action is done
/// before this returns. Snapshots do not inherit it.
///
/// A sandbox that ends with its handle becomes detached in the same step, so there is no moment at
/// which nothing would end it.
void set_expiry(const Sandbox& sandbox, const Expiry& expiry);

}  // namespace sandfork
