// Turns file diffs into patches that `git apply` accepts in order, whatever each leaves out.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <sandfork/diff.hpp>

#include "api/workspace_diff.hpp"

namespace sandfork::evals {

/// The members of `Attempt` that say what changed.
struct WorkspaceChanges {
  std::vector<Change> changes{};
  /// The patch starts with `left_out`, which `git apply` skips.
  std::string patch{};
  std::string ignored_patch{};
  std::string left_out{};
};

/// Tracks a hypothetical copy of the workspace to which every patch so far has been applied.
class PatchSeries {
 public:
  /// Takes the changes since the last call.
  WorkspaceChanges add(std::vector<FileDiff> files);

 private:
  /// Leaves the file out if its patch would not apply to the copy.
  void settle(FileDiff& file);
  void note_omission(const FileDiff& file);
  bool is_blocked(const std::string& path) const;

  /// The paths at which the patched copy is out of date, and whether it has an entry at each.
  std::map<std::string, bool, std::less<>> behind_;
};

}  // namespace sandfork::evals
