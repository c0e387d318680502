// Gathers the files and variables that a node needs for an attempt. Only what the settings name
// leaves this machine, and what the template already holds is left out.
#pragma once

#include <filesystem>
#include <vector>

#include "evals/ray/protocol.hpp"
#include "evals/runner/run_plan.hpp"

namespace sandfork::ray {

/// Returns the path that a file has in `ProjectFiles`. An empty path stays empty.
std::filesystem::path path_for_node(const std::filesystem::path& path);

/// Fails if a part of the eval, such as `tests`, is a symlink to something outside both the eval's
/// own folder and `folders`. The eval may come from a stranger.
void require_contained(const std::filesystem::path& eval,
                       const std::vector<std::filesystem::path>& folders);
ProjectFiles gather_files(const std::filesystem::path& project,
                          const evals::RunPlan::Pairing& pairing);
/// Writes each file at its whole path below `root`, so that `..` and symlinks still work.
void lay_out(const ProjectFiles& files, int root);

/// Returns exactly the variables that an attempt reads: the keys and URLs of its models, its
/// secrets, and each `${VAR}` of its settings.
Variables variables_for(const std::filesystem::path& project,
                        const evals::RunPlan::Pairing& pairing);

/// Sets the variables in this process, and returns their previous values.
Variables exchange_variables(const Variables& variables);

}  // namespace sandfork::ray
