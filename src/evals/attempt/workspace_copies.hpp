// Diffs a workspace by downloading copies of it, for a provider that cannot compare snapshots.
#pragma once

#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include <sandfork/sandbox.hpp>

#include "api/workspace_diff.hpp"

namespace sandfork::evals {

/// A copy of a sandbox's workspace on the host.
class WorkspaceCopy;

/// `workspace` is an absolute path without symlinks. If no directory is there, the copy is empty.
/// Fails with `exhausted` if it is `/`, or holds more than 1 GiB in files that could be in a patch.
std::shared_ptr<const WorkspaceCopy> copy_workspace(const Sandbox& sandbox,
                                                    const std::string& workspace,
                                                    const std::stop_token& stop);

/// Returns the same result as `WorkspaceDiffDriver::diff_workspace`.
std::vector<FileDiff> diff_copies(const WorkspaceCopy& before, const WorkspaceCopy& after,
                                  const WorkspaceDiffOptions& options, const std::stop_token& stop);

}  // namespace sandfork::evals
