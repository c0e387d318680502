#pragma once

#include <string>
#include <vector>

#include "agents/core/definition.hpp"
#include "environments/template.hpp"

namespace sandfork::agents {

class Installation {
 public:
  Installation(const Definition& definition, const Provider& provider, const TaskOptions& options);

  JsonText manifest() const;
  /// The stages of `extension` come after the program, which is slow to install, and before the
  /// agent's extensions, which go in the workspace. If it has early ones, so do the user's steps.
  Snapshot prepare(const EnvironmentOptions& environment, const environments::Extension& extension,
                   const TaskOptions& options) const;
  /// The same as a sandbox, for a provider without snapshots.
  Sandbox prepare_afresh(const EnvironmentOptions& environment,
                         const environments::Extension& extension,
                         const TaskOptions& options) const;
  void install(const Sandbox& sandbox, const TaskOptions& options) const;

 private:
  environments::Extension added_to(environments::Extension extension,
                                   const TaskOptions& options) const;
  void install_program(InstallTarget& site) const;
  void build_program_elsewhere(const InstallTarget& site) const;
  void install_extensions(InstallTarget& site) const;

  std::string agent_;
  Plan plan_;
  std::string program_key_;
  std::string fingerprint_;
};

/// The skills that the agent must list. Fails if it is not installed.
std::vector<std::string> installed_skills(const Sandbox& sandbox, const std::string& agent);

}  // namespace sandfork::agents
