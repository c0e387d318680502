#include "agents/adapters/agent_table.hpp"

#include <algorithm>

#include <sandfork/remote_agents.hpp>

#include "agents/install/config_file.hpp"
#include "agents/install/marketplaces.hpp"
#include "agents/install/mcp.hpp"
#include "agents/install/packages.hpp"
#include "agents/install/skills.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

namespace fs = std::filesystem;
using environments::Setting;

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

template <class Read>
fs::path read_config_path(const Setting& setting, const fs::path& project, Read read) {
  fs::path path = setting.text_or_empty();
  if (setting) setting.checking([&] { read(project, path); });
  return path;
}

/// Adds what the three coding agents share.
template <class Options>
std::function<Agent()> coding_agent(Options options, Agent (*make)(Options), const Setting& table,
                                    const fs::path& project) {
  options.project = project;
  options.version = table["version"].text_or_empty();
  options.api_key = table["api_key"].expanded_or_empty();
  options.skills = read_skills(table["skills"], project);
  options.post_setup = read_hooks(table["post_setup"]);
  options.pre_teardown = read_hooks(table["pre_teardown"]);
  if (const Setting grace = table["background_grace"]) options.background_grace = grace.duration();
  return [=] { return make(options); };
}

std::function<Agent()> read_claude_code(const Setting& table, const fs::path& project) {
  ClaudeCodeOptions options{.base_url = table["base_url"].expanded_or_empty(),
                            .mcp_servers = read_servers(table["mcp_servers"]),
                            .settings_file = read_config_path(table["settings_file"], project,
                                                              ConfigFile::read_claude_settings)};
  for (const auto& [from, name] : read_plugins(table["plugins"], project, false))
    options.plugins.push_back({{from.name, from.source, from.ref}, name});
  return coding_agent(options, claude_code_agent, table, project);
}

std::function<Agent()> read_codex(const Setting& table, const fs::path& project) {
  const CodexOptions options{.base_url = table["base_url"].expanded_or_empty(),
                             .mcp_servers = read_servers(table["mcp_servers"]),
                             .plugins = read_plugins(table["plugins"], project, true),
                             .config_file = read_config_path(table["config_file"], project,
                                                             ConfigFile::read_codex_config)};
  return coding_agent(options, codex_agent, table, project);
}

std::function<Agent()> read_bub(const Setting& table, const fs::path& project) {
  BubOptions options{.api_base = table["api_base"].expanded_or_empty()};
  for (const Setting& plugin : table["python_plugins"].list()) {
    plugin.allow_only({"package"});
    options.python_plugins.push_back({plugin.required("package").text()});
  }
  return coding_agent(options, bub_agent, table, project);
}

std::function<Agent()> read_command(const Setting& table, const fs::path& /*project*/) {
  const CommandAgentOptions options{table.required("run").text(), read_hooks(table["post_setup"]),
                                    read_hooks(table["pre_teardown"])};
  return [=] { return command_agent(options); };
}

std::function<Agent()> read_ui_message_stream(const Setting& table, const fs::path& /*project*/) {
  table["body"].keys();
  const JsonText body = table["body"] ? Json::parse(table["body"].json()).dump() : "{}";
  const UiMessageStreamOptions options{
      table.required("url").expanded(), table["headers"].expanded_table(),
      [body](const TurnContext& context) {
        const auto escaped = [](const std::string& text) {
          const std::string quoted = Json(text).dump();
          return quoted.substr(1, quoted.size() - 2);
        };
        return replace_all(replace_all(body, "${model}", escaped(context.model)),
                           "${reasoning_effort}", escaped(context.reasoning_effort));
      }};
  if (replace_all(replace_all(body, "${model}", ""), "${reasoning_effort}", "").find("${") !=
      std::string::npos)
    table["body"].refuse("it can use only ${model} and ${reasoning_effort}");
  return [=] { return ui_message_stream_agent(options); };
}

std::function<Agent()> read_plain(const Setting& table, const fs::path& project) {
  return [kind = table["kind"].text(), project] { return agent_of_kind(kind, project); };
}

/// The runner puts the task's solution there.
Agent oracle() {
  Definition definition = Definition::of(command_agent({kRunSolution}));
  definition.name = "oracle";
  return make_agent(std::move(definition));
}

struct Kind {
  std::string name;
  /// What it returns fails without saying where in the file.
  std::function<Agent()> (*read)(const Setting&, const fs::path&);
  std::vector<std::string> keys;
};

std::vector<Kind> all_kinds() {
  return {
      {"claude-code",
       read_claude_code,
       {"kind", "version", "api_key", "base_url", "mcp_servers", "skills", "plugins",
        "settings_file", "post_setup", "pre_teardown", "background_grace"}},
      {"codex",
       read_codex,
       {"kind", "version", "api_key", "base_url", "mcp_servers", "skills", "plugins", "config_file",
        "post_setup", "pre_teardown", "background_grace"}},
      {"bub",
       read_bub,
       {"kind", "version", "api_key", "api_base", "skills", "python_plugins", "post_setup",
        "pre_teardown", "background_grace"}},
      {"command", read_command, {"kind", "run", "post_setup", "pre_teardown"}},
      {"ui-message-stream", read_ui_message_stream, {"kind", "url", "headers", "body"}},
      {"oracle", read_plain, {"kind"}},
      {"nop", read_plain, {"kind"}},
  };
}

void refuse_keys_of_others(const Setting& table, const Kind& kind, const std::vector<Kind>& kinds) {
  for (const std::string& key : table.keys()) {
    std::vector<std::string> owners;
    for (const Kind& each : kinds) {
      if (std::ranges::count(each.keys, key) != 0) owners.push_back(each.name);
    }
    if (!owners.empty() && std::ranges::count(owners, kind.name) == 0)
      table[key].refuse("it is an option of " + join(owners, " and ") + ", not of " + kind.name);
  }
}

}  // namespace

Agent read_agent(const Setting& table, const fs::path& project) {
  const std::vector<Kind> kinds = all_kinds();
  std::vector<std::string> names;
  std::ranges::transform(kinds, std::back_inserter(names), &Kind::name);
  const Kind& kind = kinds[table.required("kind").choice(names)];
  refuse_keys_of_others(table, kind, kinds);
  table.allow_only(kind.keys);
  const auto make = kind.read(table, project);
  std::optional<Agent> agent;
  table.checking([&] { agent = make(); });
  return agent.value();  // NOLINT(*-unchecked-optional-access): or that has thrown.
}

Agent agent_of_kind(const std::string& kind, const fs::path& project) {
  if (kind == "claude-code") return claude_code_agent({project});
  if (kind == "codex") return codex_agent({project});
  if (kind == "bub") return bub_agent({project});
  if (kind == "oracle") return oracle();
  if (kind == "nop")
    return define_sandbox_agent(
        {.name = kind, .send = [](TurnContext&) { return TurnStatus::completed; }});
  fail(ErrorCode::invalid_input, "the agent must be claude-code, codex or bub, not " + quote(kind) +
                                     "; any other needs a file in experiments/, and --experiment");
}

}  // namespace sandfork::agents
