#include "evals/formats/native/tool_names.hpp"

#include <algorithm>
#include <map>

#include "agents/core/make_event.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "environments/spelling.hpp"

namespace sandfork::evals {
namespace {

using Names = std::vector<std::string>;

/// The names that each agent's calls have in events, without the tools of MCP servers and plugins.
const std::map<std::string, Names>& tools_by_agent() {
  static const std::map<std::string, Names> tools{
      {"claude-code", {"Agent",          "AskUserQuestion",
                       "Bash",           "CronCreate",
                       "CronDelete",     "CronList",
                       "Edit",           "EnterPlanMode",
                       "EnterWorktree",  "ExitPlanMode",
                       "ExitWorktree",   "Glob",
                       "Grep",           "ListAgents",
                       "Monitor",        "NotebookEdit",
                       "Read",           "ReportFindings",
                       "ScheduleWakeup", "SendMessage",
                       "Skill",          "Task",
                       "TaskStop",       "TodoWrite",
                       "ToolSearch",     "WebFetch",
                       "WebSearch",      "Workflow",
                       "Write"}},
      {"codex",
       {"apply_patch", "closeAgent", "exec_command", "followupTask", "interruptAgent", "listAgents",
        "resumeAgent", "sendInput", "sendMessage", "spawn_agent", "spawnAgent", "view_image",
        "wait", "web_search"}},
      {"bub",
       {"bash", "bash.kill", "bash.output", "fs.edit", "fs.read", "fs.write", "run_code", "skill",
        "subagent", "tape.anchors", "tape.handoff", "tape.info", "tape.reset", "tape.search",
        "web.fetch"}}};
  return tools;
}

Names kinds() {
  Names names;
  for (int kind = 0; kind <= static_cast<int>(Tool::agent_task); ++kind)
    names.emplace_back(to_string(static_cast<Tool>(kind)));
  return names;
}

bool has(const Names& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

/// An eval that several agents share may name a tool which only one of them has.
void require_no_synonym(const std::string& name, const std::string& agent, const Names& own) {
  const Tool kind = agents::canonical_tool(name);
  const auto synonym = std::ranges::find(own, kind, agents::canonical_tool);
  if (kind != Tool::unknown && synonym != own.end())
    fail(ErrorCode::invalid_input, agent + " has " + quote(*synonym) + " in place of " +
                                       quote(name) + "; write " + quote(to_string(kind)) +
                                       ", which matches that tool of every agent");
}

}  // namespace

void require_known_tool(const std::string& name, const Agent& agent) {
  Names known = kinds();
  if (has(known, name) || name.starts_with("mcp__") ||
      name.find_first_of("*?[") != std::string::npos)
    return;
  const auto own = tools_by_agent().find(agent.name());
  const bool is_ours = own != tools_by_agent().end();
  if (is_ours && has(own->second, name)) return;
  const bool is_anothers = std::ranges::any_of(
      tools_by_agent(), [&](const auto& each) { return has(each.second, name); });
  if (is_anothers) {
    if (is_ours) require_no_synonym(name, agent.name(), own->second);
    return;
  }
  if (is_ours) known.insert(known.end(), own->second.begin(), own->second.end());
  // We do not know the tools of bub's plugins or of other agents, so only a near miss is refused.
  const bool is_near_miss = std::ranges::any_of(
      known, [&](const auto& each) { return environments::edit_distance(name, each) == 1; });
  if (!is_near_miss && (!is_ours || agent.name() == "bub")) return;
  fail(ErrorCode::invalid_input, "no tool of " + agent.name() + " is known as " + quote(name) +
                                     ": " + environments::suggest(name, known) +
                                     " If it does have that name, write the pattern " +
                                     quote("[" + name.substr(0, 1) + "]" + name.substr(1)));
}

}  // namespace sandfork::evals
