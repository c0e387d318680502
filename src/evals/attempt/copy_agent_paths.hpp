// Copies chosen paths from the agent's sandbox into one that the agent never touched, for grading.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include <sandfork/sandbox.hpp>

namespace sandfork::evals {

// Among the parents of a path, symlinks of the untouched sandbox are followed. Those of the agent's
// are not, so a path behind one counts as absent. A path that is itself a symlink stays one.

/// Makes each of these absolute paths in `to` what it is in `from`, or absent if it is absent
/// there. It runs no program of `from`. Sockets and extended attributes are lost. Fails with
/// `exhausted` if a path holds over a million files or is over 256 directories deep.
void copy_paths(const Sandbox& from, const Sandbox& to, const std::vector<std::string>& paths,
                const std::stop_token& stop);

/// Creates a sandbox from `options.from`, but with these absolute paths as they are in the snapshot
/// `source`. Its settings come from `options` and `options.from` alone.
Sandbox create_with_paths(const CreateOptions& options, const std::string& source,
                          const std::vector<std::string>& paths);

}  // namespace sandfork::evals
