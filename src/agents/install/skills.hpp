#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "agents/core/definition.hpp"

namespace sandfork::agents {

enum class SkillLayout {
  claude,  ///< `.claude/skills`.
  agents,  ///< `.agents/skills`, and a line in AGENTS.md.
};

/// Reads what is local, and checks the form of the rest.
void validate_skill(const Skill& skill, const std::filesystem::path& project);
/// Those, and the project's `sandbox/skills/`.
void validate_skills(const std::vector<Skill>& skills, const std::filesystem::path& project);

/// The given skills go in the workspace, and the project's in the home folder.
void plan_skills(Plan& plan, const std::vector<Skill>& skills, const std::filesystem::path& project,
                 SkillLayout layout, const Provider& provider, const TaskOptions& options);

/// Fails if the agent does not list one of `wanted`. `why` is what it said of that, if anything.
void require_skills(const std::vector<std::string>& wanted, const std::vector<std::string>& listed,
                    const std::string& why = "");

}  // namespace sandfork::agents
