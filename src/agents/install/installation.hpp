// Installs an agent, either as cached stages of a template or into an existing sandbox.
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
  /// Builds a template. The stages of `extension` run after the slow program and before the agent's
  /// extensions. If it has early stages, the program is installed before those and the user's
  /// steps.
  Snapshot prepare(const EnvironmentOptions& environment,
                   const environments::TemplateExtension& extension,
                   const TaskOptions& options) const;
  /// Runs the same steps in one new sandbox, for a provider without snapshots.
  Sandbox prepare_afresh(const EnvironmentOptions& environment,
                         const environments::TemplateExtension& extension,
                         const TaskOptions& options) const;
  void install(const Sandbox& sandbox, const TaskOptions& options) const;

 private:
  environments::TemplateExtension added_to(environments::TemplateExtension extension,
                                           const TaskOptions& options) const;
  void install_program(InstallTarget& target) const;
  void build_program_elsewhere(const InstallTarget& target) const;
  void install_extensions(InstallTarget& target) const;

  std::string agent_;
  InstallPlan plan_;
  std::string program_key_;
  std::string fingerprint_;
};

/// Returns the skills that the agent must list. Fails if the agent is not installed.
std::vector<std::string> installed_skills(const Sandbox& sandbox, const std::string& agent);

}  // namespace sandfork::agents
