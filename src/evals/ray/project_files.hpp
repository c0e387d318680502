// The files that a node needs for an attempt. They are those that the settings name, so nothing
// else of the project leaves this machine; and what is in the template already is left out.
#pragma once

#include <filesystem>
#include <vector>

#include "base/json/json.hpp"
#include "evals/ray/protocol.hpp"
#include "evals/runner/plan.hpp"

namespace sandfork::ray {

/// The path that a file has in `ProjectFiles`. Empty stays empty.
std::filesystem::path path_for_node(const std::filesystem::path& path);

/// Those of the project, the experiment and the eval that exist.
std::vector<std::filesystem::path> settings_files(const std::filesystem::path& project,
                                                  const evals::Plan::Pairing& pairing);
/// Calls `visit` with each member of each table in a settings file, at any depth.
void visit_settings(const std::filesystem::path& file,
                    const std::function<void(const std::string& key, const Json& value)>& visit);

/// Fails if a part of the eval, such as `tests`, is a symlink to something outside both the eval's
/// own folder and these. The eval may be a stranger's.
void require_contained(const std::filesystem::path& eval,
                       const std::vector<std::filesystem::path>& folders);
ProjectFiles gather_files(const std::filesystem::path& project,
                          const evals::Plan::Pairing& pairing);
/// Each goes to its whole path below `root`, so that `..` and symlinks between them still work.
void lay_out(const ProjectFiles& files, int root);

}  // namespace sandfork::ray
