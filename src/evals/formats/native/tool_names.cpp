// Validates the tool names in checks against the tools that each built-in agent has.
#include <algorithm>

#include "agents/adapters/agent_table.hpp"
#include "agents/core/events.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "environments/settings_file.hpp"
#include "evals/formats/native/preflight.hpp"

namespace sandfork::evals {
namespace {

using Names = std::vector<std::string>;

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
    fail_input(agent + " has " + quote(*synonym) + " in place of " + quote(name) + "; write " +
               quote(to_string(kind)) + ", which matches that tool of every agent");
}

}  // namespace

void require_known_tool(const std::string& name, const Agent& agent) {
  Names known = kinds();
  if (has(known, name) || name.starts_with("mcp__") ||
      name.find_first_of("*?[") != std::string::npos)
    return;
  const std::vector<agents::AgentKind> all_agents = agents::agent_kinds();
  const auto own = std::ranges::find(all_agents, agent.name(), &agents::AgentKind::name);
  const bool is_ours = own != all_agents.end() && !own->tools.empty();
  if (is_ours && has(own->tools, name)) return;
  const bool is_anothers =
      std::ranges::any_of(all_agents, [&](const auto& each) { return has(each.tools, name); });
  if (is_anothers) {
    if (is_ours) require_no_synonym(name, agent.name(), own->tools);
    return;
  }
  if (is_ours) known.insert(known.end(), own->tools.begin(), own->tools.end());
  // We do not know the tools of bub's plugins or of other agents, so only a near miss is refused.
  const bool is_near_miss = std::ranges::any_of(
      known, [&](const auto& each) { return environments::edit_distance(name, each) == 1; });
  if (!is_near_miss && (!is_ours || own->has_plugin_tools)) return;
  fail_input("no tool of " + agent.name() + " is known as " + quote(name) + ": " +
             environments::suggest(name, known) + " If it does have that name, write the pattern " +
             quote("[" + name.substr(0, 1) + "]" + name.substr(1)));
}

}  // namespace sandfork::evals
