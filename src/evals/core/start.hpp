#pragma once

#include <functional>
#include <optional>
#include <string>

#include "agents/install/installation.hpp"

namespace sandfork::evals {

/// What the attempts of one experiment at one eval start from.
struct Start {
  static Start prepare(const EnvironmentOptions& environment,
                       const agents::Installation& installation,
                       const environments::Extension& extension, const TaskOptions& options);
  /// A sandbox that no agent has touched. Unset for an agent that needs none.
  std::optional<Sandbox> open(const TaskOptions& options) const;

  EnvironmentOptions environment{};
  /// The prepared snapshot. Empty for an agent that needs no sandbox.
  std::string snapshot{};
  /// In place of that, for a provider without snapshots.
  std::function<Sandbox(const TaskOptions&)> prepare_afresh{};
  /// For a Harbor task.
  Image image{};
};

}  // namespace sandfork::evals
