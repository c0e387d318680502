// Copies an eval's folders into a sandbox: its workspace, its hidden tests and its solution.
#pragma once

#include <filesystem>
#include <string>

#include "environments/template.hpp"

namespace sandfork::evals {

/// Hashes the names, modes and contents in a folder of the host.
std::string digest_of_folder(const std::filesystem::path& folder, const Provider& provider,
                             const TaskOptions& options);

/// Returns a stage that copies a folder of the host into the workspace. If the workspace is a git
/// repository, the agent finds a clean status, and no earlier version of a replaced file, which
/// would give away a planted bug. With `keeps_head`, files that are only added get no commit.
environments::Stage stage_for_files(const std::filesystem::path& folder, bool keeps_head,
                                    const Provider& provider, const TaskOptions& options);

/// Fails if the folder of tests has a script with Windows line ends, or a symlink that leads out.
/// A link is copied as a link, so one to a shared file would dangle and fail every attempt.
void require_usable_tests(const std::filesystem::path& folder);

/// Makes `to` hold that folder's files and nothing else, whatever an agent has left there.
void replace_folder(const Sandbox& sandbox, const std::string& to,
                    const std::filesystem::path& from);
/// Puts the solution in /solution, where the oracle runs `solve.sh`.
void provide_solution(const Sandbox& sandbox, const std::filesystem::path& folder);

}  // namespace sandfork::evals
