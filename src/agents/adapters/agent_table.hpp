#pragma once

#include <filesystem>

#include <sandfork/agent.hpp>

#include "environments/settings_file.hpp"

namespace sandfork::agents {

/// What the agent `oracle` runs, once the runner has put the eval's solution there.
inline constexpr const char* kRunSolution =
    R"sh("$(command -v bash || echo sh)" -c /solution/solve.sh 2>&1 </dev/null || exit 1)sh";

/// The table [agent] of an experiment.
Agent read_agent(const environments::Setting& table, const std::filesystem::path& project);

/// A shell completes to `experiments/NAME.toml`.
std::string experiment_name(const std::string& name_or_file);

/// With no options.
Agent agent_of_kind(const std::string& kind, const std::filesystem::path& project);

}  // namespace sandfork::agents
