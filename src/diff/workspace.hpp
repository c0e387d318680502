// Turns the differences between two states of an agent's workspace into patches.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "api/workspace_diff.hpp"
#include "diff/delta.hpp"

namespace sandfork::diff {

/// A file that is larger than this gets no patch.
inline constexpr std::uint64_t kLargestWorkspaceFile = std::uint64_t{64} << 20U;

/// Returns whether changes to an entry of this name, or inside it, are neither listed nor patched.
bool is_unlisted_name(std::string_view name);
/// Returns whether a directory at this path from the workspace is too deep to look into.
bool is_too_deep(std::string_view path);
/// Returns whether a walk for `diff_workspace` looks into a directory at this path.
bool is_compared(std::string_view path);

/// `deltas` must come from a walk that visits a directory just before its entries. They include the
/// directories that were added or deleted, and those that are too deep to compare.
std::vector<FileDiff> diff_workspace(const Trees& trees, const std::vector<Delta>& deltas,
                                     const WorkspaceDiffOptions& options);

}  // namespace sandfork::diff
