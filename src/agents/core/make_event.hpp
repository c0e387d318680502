// For the adapters.
#pragma once

#include <string>
#include <vector>

#include <sandfork/events.hpp>

#include "base/json/json.hpp"

namespace sandfork::agents {

using Emit = std::function<void(Event)>;

/// By the names that the agents we know use, in any case.
Tool canonical_tool(const std::string& name);

Event tool_call(std::string id, std::string name, const Json& input);
Event tool_result(std::string id, std::string output, Event::Outcome outcome);
Event approval_request(std::string id, std::string tool, const Json& input);
/// From `{question, options: [{label}]}`, which claude-code and codex share.
Event question_request(std::string id, const Json& question);
inline Event::Outcome failed_if(bool is_failure) {
  return is_failure ? Event::Outcome::failed : Event::Outcome::completed;
}

/// A text, or a list of blocks as MCP and Anthropic have them.
std::string text_of_content(const Json& content);

/// An agent that has no tool for skills loads one by reading its file.
void note_skills_read(const Json& input, const std::string& output, const Emit& emit);

}  // namespace sandfork::agents
