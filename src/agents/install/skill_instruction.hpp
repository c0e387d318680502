#pragma once

namespace sandfork::agents {

/// The line that is appended to AGENTS.md for an agent that does not look for skills by itself.
inline constexpr const char* kSkillInstruction =
    "Before you start a task, look through the skills in .agents/skills and ~/.agents/skills, and "
    "read the SKILL.md of each that fits it.";

}  // namespace sandfork::agents
