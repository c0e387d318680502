// The requests that change a sandbox's network. The answer is `Done` unless another is named. See
// base/ipc/channel.hpp for the rule on numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/ipc/channel.hpp"

namespace sandfork::keeper {

/// Like `SetPolicy`, it comes with a sealed `HostSide`, or else with why there is none.
struct AddDenies {
  static constexpr std::uint32_t kType = 530;
  std::optional<Failure> lack{};
  std::vector<std::string> entries{};
  static auto fields(auto& m) { return std::tie(m.lack, m.entries); }
};

struct SetHostPort {
  static constexpr std::uint32_t kType = 531;
  std::uint16_t inside = 0;
  /// Unset to remove the port.
  std::optional<std::uint16_t> host{};
  static auto fields(auto& m) { return std::tie(m.inside, m.host); }
};

/// Answer: `PortOpened`.
struct OpenPort {
  static constexpr std::uint32_t kType = 532;
  std::uint16_t port = 0;
  std::optional<std::uint16_t> listen{};
  bool any_user = false;
  bool until_stop = false;
  static auto fields(auto& m) { return std::tie(m.port, m.listen, m.any_user, m.until_stop); }
};

struct PortOpened {
  static constexpr std::uint32_t kType = 533;
  std::uint16_t host_port = 0;
  bool any_user = false;
  static auto fields(auto& m) { return std::tie(m.host_port, m.any_user); }
};

struct ClosePort {
  static constexpr std::uint32_t kType = 534;
  std::uint16_t port = 0;
  static auto fields(auto& m) { return std::tie(m.port); }
};

}  // namespace sandfork::keeper
