#pragma once

#include <memory>
#include <optional>
#include <string>

#include "evals/runner/runner.hpp"

namespace sandfork::ray {

/// The runner has a thread waiting for each attempt.
inline constexpr std::size_t kMostAtOnce = 16'384;

struct RayOptions {
  /// As for `ray.init`.
  std::string address{};
  /// Of a registry that this machine and every node can push to and pull from.
  std::string repository{};
  /// Default: the cluster's CPUs.
  std::optional<std::size_t> parallel{};
};

/// Has attempts made on the nodes of a Ray cluster. Their snapshots become this machine's too, and
/// their files stay in the registry until they are needed.
std::unique_ptr<evals::Delegate> ray_delegate(const RayOptions& options);

}  // namespace sandfork::ray
