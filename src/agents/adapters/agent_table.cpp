#include "agents/adapters/agent_table.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

namespace fs = std::filesystem;
using environments::Setting;

AgentFactory read_oracle(const Setting& /*table*/, const fs::path& /*project*/) {
  Definition definition = Definition::of(command_agent({kRunSolution}));
  definition.name = "oracle";
  // A solution may be run against any eval, even one whose checks look at tools.
  definition.reports_tools = true;
  return std::bind_front(make_agent, definition);
}

AgentFactory read_nop(const Setting& /*table*/, const fs::path& /*project*/) {
  const SendTurn do_nothing = [](TurnContext&) { return TurnStatus::completed; };
  return [=] { return define_sandbox_agent({.name = "nop", .send = do_nothing}); };
}

void refuse_keys_of_others(const Setting& table, const AgentKind& kind) {
  for (const std::string& key : table.keys()) {
    if (std::ranges::count(kind.keys, key) != 0) continue;
    std::vector<std::string> owners;
    for (const AgentKind& each : agent_kinds()) {
      if (std::ranges::count(each.keys, key) != 0) owners.push_back(each.name);
    }
    if (!owners.empty())
      table[key].refuse("it is an option of " + join(owners, " and ") + ", not of " + kind.name);
  }
}

}  // namespace

std::vector<AgentKind> agent_kinds() {
  return {claude_code_kind(),
          codex_kind(),
          bub_kind(),
          command_kind(),
          ui_message_stream_kind(),
          {"oracle", read_oracle},
          {"nop", read_nop}};
}

Agent read_agent(const Setting& table, const fs::path& project) {
  const std::vector<AgentKind> kinds = agent_kinds();
  std::vector<std::string> names;
  std::ranges::transform(kinds, std::back_inserter(names), &AgentKind::name);
  AgentKind kind = kinds[table.required("kind").choice(names)];
  kind.keys.insert(kind.keys.begin(), "kind");
  refuse_keys_of_others(table, kind);
  table.allow_only(kind.keys);
  return table.checking(kind.read(table, project));
}

Agent agent_of_kind(const std::string& name, const fs::path& project) {
  std::vector<std::string> offered;
  for (const AgentKind& kind : agent_kinds()) {
    if (kind.needs_options) continue;
    if (kind.name == name) return kind.read(Setting::parse("", name), project)();
    if (!kind.keys.empty()) offered.push_back(kind.name);
  }
  fail_input("the agent must be " + join(std::span(offered).first(offered.size() - 1), ", ") +
             " or " + offered.back() + ", not " + quote(name) +
             "; any other needs a file in experiments/, and --experiment");
}

std::vector<Hook> read_hooks(const Setting& list) {
  std::vector<Hook> hooks;
  for (const Setting& item : list.list()) {
    if (item.text().empty()) item.refuse("a command is empty");
    hooks.emplace_back(item.text());
  }
  return hooks;
}

std::vector<McpServer> read_servers(const Setting& list) {
  std::vector<McpServer> servers;
  for (const Setting& table : list.list()) {
    table.allow_only({"name", "command", "args", "env", "url", "headers"});
    servers.push_back({table.required("name").text(), table["command"].text_or_empty(),
                       table["args"].texts(), table["env"].expanded_table(),
                       table["url"].expanded_or_empty(), table["headers"].expanded_table()});
    table.checking([&] { validate_servers(servers); });
  }
  return servers;
}

std::vector<Skill> read_skills(const Setting& list, const fs::path& project) {
  std::vector<Skill> skills;
  for (const Setting& table : list.list()) {
    if (table.required("kind").choice({"local", "repo"}) == 0) {
      table.allow_only({"kind", "path"});
      skills.emplace_back(LocalSkill{table.required("path").text()});
    } else {
      table.allow_only({"kind", "source", "ref", "skills"});
      skills.emplace_back(RepoSkills{table.required("source").text(), table["ref"].text_or_empty(),
                                     table["skills"].texts()});
    }
    table.checking([&] { validate_skill(skills.back(), project); });
  }
  return skills;
}

std::vector<NativePlugin> read_plugins(const Setting& list, const fs::path& project,
                                       bool may_be_sparse) {
  std::vector<NativePlugin> plugins;
  for (const Setting& table : list.list()) {
    table.allow_only({"marketplace", "name"});
    const Setting from = table.required("marketplace");
    from.allow_only({"name", "source", "ref", "sparse"});
    if (from["sparse"] && !may_be_sparse)
      from["sparse"].refuse("it is an option of codex, not of claude-code");
    plugins.push_back({{from.required("name").text(), from.required("source").text(),
                        from["ref"].text_or_empty(), from["sparse"].texts()},
                       table.required("name").text()});
    table.checking([&] { validate_plugin(plugins.back(), project); });
  }
  return plugins;
}

}  // namespace sandfork::agents
