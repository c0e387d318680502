// Runs the attempts of `eval --ray` on the nodes of a Ray cluster.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "evals/runner/runner.hpp"

namespace sandfork::ray {

/// The most attempts that run at once. It is capped because each occupies a thread on this machine.
inline constexpr std::size_t kMostAtOnce = 16'384;

struct RayOptions {
  /// The cluster's address, as `ray.init` takes it.
  std::string address{};
  /// A repository in a registry that this machine and every node can push to and pull from.
  std::string repository{};
  /// How many attempts run at once. The default is the cluster's number of CPUs.
  std::optional<std::size_t> parallel{};
};

/// The attempts' snapshots are added to this machine's store, but their files stay in the registry
/// until they are needed.
std::unique_ptr<evals::RemoteExecutor> ray_executor(const RayOptions& options);

}  // namespace sandfork::ray
