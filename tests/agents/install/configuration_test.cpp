// Tests the reading of experiment files, and of the skills and settings that they name.
#include <rapidcheck.h>

#include "agents/adapters/claude_code/claude_code.hpp"
#include "agents/adapters/codex/codex.hpp"
#include "agents/agent_project.hpp"
#include "agents/core/front_matter.hpp"
#include "agents/install/installation.hpp"
#include "base/text/strings.hpp"

namespace sandfork::test {
namespace {

class Configuration : public AgentProject {
 protected:
  Json manifest(const std::string& agent) const {
    const Experiment experiment = read("[agent]\n" + agent);
    return Json::parse(
        agents::Installation(agents::Definition::of(experiment.agent), local(), {}).manifest());
  }
};

TEST_F(Configuration, EachMistakeIsNamedWithItsLine) {
  write("env.json", R"({"env": {}})");
  write("comma.json", "{\n\"a\": 1,\n}");
  write("otel.toml", "\n[otel]\n");
  write("url.toml", "[model_providers.mine]\nbase_url = 'http://localhost'");
  write("provider.toml", "model_provider = 'ollama'");
  write("ok.json", "{}");
  write("empty/README", "");
  write("SKILL.md", "text");
  write("linked/SKILL.md", "text");
  fs::create_symlink("../ok.json", project() / "linked/ref");
  const TempDir outside;
  write_host_file(outside / "settings.json", "{}");
  fs::create_symlink(outside / "settings.json", project() / "out.json");
  fs::create_symlink(outside.path(), project() / "out");
  const std::string claude = "[agent]\nkind = 'claude-code'\n";
  const std::string codex = "[agent]\nkind = 'codex'\n";
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "x.toml:1: it needs the key 'agent'"},
           {"format = 2", "x.toml:1: format: this file is for a newer sandfork"},
           {"attempts = '3'\n" + codex, "x.toml:1: attempts: it must be a whole number"},
           {"script = 'none'\n" + codex, "x.toml:1: script: the project has no file"},
           {"[agent]\nkind = 'claude_code'",
            "x.toml:2: agent.kind: it cannot be 'claude_code'; did you mean 'claude-code'?"},
           {codex + "model = 'm'", "x.toml:3: agent.model: it belongs at the top"},
           {codex + "settings_file = 'ok.json'",
            "x.toml:3: agent.settings_file: it is an option of claude-code, not of codex"},
           {"[agent]\nkind = 'bub'\nmcp_servers = []",
            "an option of claude-code and codex, not of bub"},
           {claude + "mcpServers = []", "did you mean 'mcp_servers'?"},
           {claude +
                "plugins = [{name = 'p', marketplace = {name = 'm', source = 'a/b', sparse = []}}]",
            "sparse: it is an option of codex"},
           {claude + "version = 'latest'", "must be an exact one"},
           {claude + "api_key = '${NOT_SET_ANYWHERE}'",
            "x.toml:3: agent.api_key: the variable NOT_SET_ANYWHERE is not set"},
           {claude + "settings_file = 'env.json'",
            "x.toml:3: agent.settings_file: env.json: env: this key is reserved"},
           {claude + "settings_file = 'comma.json'",
            "comma.json is not a JSON object: parse error at line 3"},
           {codex + "config_file = 'otel.toml'", "otel.toml:2: otel: this key is reserved"},
           {codex + "config_file = 'url.toml'",
            "url.toml:2: model_providers.mine.base_url: this key is reserved"},
           {codex + "config_file = 'provider.toml'", "it must name a table of `model_providers`"},
           {codex + "background_grace = 'long'", "x.toml:3: agent.background_grace"},
           {claude + "settings_file = 'empty/../ok.json'", "must be a plain path"},
           {claude + "settings_file = '~/ok.json'", "must be a plain path"},
           {claude + "settings_file = '" + (project() / "ok.json").string() + "'",
            "must be a plain path"},
           {claude + "settings_file = 'out.json'", "leads out of the project"},
           {claude + "settings_file = 'out/settings.json'", "leads out of the project"},
           {claude + "settings_file = 'none.json'", "cannot be read from the project's root"},
           {claude + "settings_file = 'empty'", "x.toml:3: agent.settings_file"},
           {codex + "skills = [{kind = 'local', path = 'empty'}]", "that folder has no SKILL.md"},
           {codex + "skills = [{kind = 'repo', source = 'a/b', ref = '--upload-pack=x'}]",
            "must be a tag, branch or commit"},
           {codex + "skills = [{kind = 'local', path = 'SKILL.md'}]", "the whole project"},
           {codex + "skills = [{kind = 'local', path = 'linked'}]", "its symlink 'ref' leads out"},
           {codex + "mcp_servers = [{name = 'a'}]", "it needs a `command` or a `url`"},
           {codex + "mcp_servers = [{name = 'a.b', command = 'x'}]", "its name takes letters"},
           {codex + "mcp_servers = [{name = 'a', command = 'x'},\n{name = 'a', command = 'y'}]",
            "x.toml:4: agent.mcp_servers: two MCP servers"},
           {codex + R"(mcp_servers = [{name = 'a', url = 'https://a.test', headers.A = "x\ny"}])",
            "the header A holds a line break"},
           {"[agent]\nkind = 'command'", "it needs the key 'run'"},
       }) {
    EXPECT_FAILS(invalid_input, message, read(text)) << text;
  }
  fs::create_symlink("ok.json", project() / "in.json");
  EXPECT_EQ(
      manifest("kind = 'claude-code'\nsettings_file = './in.json'")["native_config_file"]["path"],
      "in.json");
}

TEST_F(Configuration, AnExperimentOverridesTheEnvironmentKeyByKey) {
  EnvironmentOptions base = settings();
  base.env = {{"A", "1"}, {"B", "1"}};
  base.prepare = {"kept"};
  write("experiments/y.toml",
        "[agent]\nkind = 'codex'\n[environment]\nenv.B = '2'\nallow = ['a.test']");
  const EnvironmentOptions result = read_experiment("y", base, {}).environment;
  EXPECT_EQ(result.env, (Env{{"A", "1"}, {"B", "2"}}));
  EXPECT_EQ(result.network, NetworkPolicy{.allow = {"a.test"}});
  EXPECT_EQ(result.prepare.size(), 1U);

  write("experiments/z.toml", "[agent]\nkind = 'codex'\n[environment]\ndeny = ['b.test']");
  EXPECT_EQ(read_experiment("z", result, {}).environment.network,
            (NetworkPolicy{.allow = {"a.test"}, .deny = {"b.test"}}));
}

TEST_F(Configuration, TheFingerprintFollowsWhatIsInstalledAndNoSecret) {
  const auto fingerprint = [&](const std::string& options) {
    return manifest("kind = 'codex'\n" + options)["fingerprint"].text();
  };
  const auto server = [](const std::string& key) {
    return "api_key = '" + key +
           "'\nmcp_servers = [{name = 'a', url = 'https://a.test', headers.K = '" + key + "'}]";
  };
  EXPECT_EQ(fingerprint(server("one")), fingerprint(server("two")));
  const std::string skills =
      "skills = [{kind = 'local', path = 'skill'}, {kind = 'repo', source = './repo'}]";
  write("skill/SKILL.md", "text");
  write("repo/SKILL.md", "text");
  commit("repo", "v1");
  std::set seen{fingerprint(""), fingerprint(server("one")), fingerprint("version = '0.1.0'"),
                fingerprint(skills), fingerprint(skills)};
  write("skill/helper.sh", "x");
  seen.insert(fingerprint(skills));
  write("repo/helper.sh", "x");
  commit("repo", "v2");
  seen.insert(fingerprint(skills));
  EXPECT_EQ(seen.size(), 6U);
}

TEST_F(Configuration, ARepositoryIsFetchedWithTheUsersOwnGitSettings) {
  write("hub/team/skills/a/SKILL.md", "first");
  write("hub/team/skills/b/SKILL.md", "other");
  const std::string first = commit("hub/team/skills", "v1");
  shell("cd hub/team/skills; git branch old; mkdir c; ln -s /etc/passwd c/SKILL.md");
  const std::string second = commit("hub/team/skills", "v2");
  // Local stubs take the place of GitHub, and of ssh with the user's key.
  write("gitconfig",
        "[url \"" + (project() / "hub/").string() +
            "\"]\ninsteadOf = https://github.com/\ninsteadOf = https://me:token@git.test/\n"
            "[core]\nsshCommand = \"f() { cd " +
            (project() / "hub").string() + "; sh -c \\\"$2\\\"; }; f\"\n[ssh]\nvariant = simple\n");
  ::setenv("GIT_CONFIG_GLOBAL", (project() / "gitconfig").c_str(), 1);
  const auto resolve = [&](const std::string& source, const std::string& rest) {
    return manifest("kind = 'bub'\nskills = [{kind = 'repo', source = '" + source + "', " + rest +
                    "}]")["skills"]
        .items()
        .at(0);
  };
  for (const char* source :
       {"team/skills", "git@git.test:team/skills", "https://me:token@git.test/team/skills"}) {
    for (const std::string& ref : {"v1"s, "old"s, first.substr(0, 7), first})
      EXPECT_EQ(resolve(source, "skills = ['a'], ref = '" + ref + "'")["commit"].text(), first);
    EXPECT_EQ(resolve(source, "skills = ['a']")["commit"].text(), second);
    EXPECT_FALSE(resolve(source, "skills = ['a']").mentions("token"));
  }
  EXPECT_FAILS(invalid_input, "no tag, branch or commit 'v9'",
               resolve("team/skills", "ref = 'v9'"));
  EXPECT_FAILS(invalid_input, "choose with `skills` among a, b",
               resolve("team/skills", "ref = 'v1'"));
  EXPECT_FAILS(invalid_input, "no skill 'z', only a, b", resolve("team/skills", "skills = ['z']"));
  EXPECT_FAILS(invalid_input, "c/SKILL.md", resolve("team/skills", "skills = ['c']"));
  EXPECT_FAILS(not_found, "cannot fetch 'https://git.test/none'",
               resolve("https://me:token@git.test/none", "ref = 'v1'"));
  ::unsetenv("GIT_CONFIG_GLOBAL");
}

TEST(FrontMatter, IsCompletedAndThenLeftAlone) {
  using agents::complete_skill;
  EXPECT_EQ(agents::complete_skill("\r\n# Say \"hi\"\r\nBody", "My_Skill").text,
            "---\nname: my-skill\ndescription: \"Say \\\"hi\\\"\"\n---\n# Say \"hi\"\nBody");
  EXPECT_EQ(
      agents::complete_skill("---\ndescription: >\n  Long\nname: '2024' # year\n---\n", "x").text,
      "---\ndescription: >\n  Long\nname: \"2024\"\n---\n");
  EXPECT_FAILS(invalid_input, "not UTF-8", agents::complete_skill("\xFF\xFEx", "x"));
  EXPECT_FAILS(invalid_input, "no closing line", agents::complete_skill("---\nname: x", "x"));
  EXPECT_TRUE(rc::check([] {
    const auto lines = *rc::gen::container<std::vector<std::string>>(rc::gen::element<std::string>(
        "---", "name: A b", "name:", "description: d", "", "# x", "text\r"));
    const auto once = agents::complete_skill("x\n---\n" + join(lines, "\n"), "file");
    const auto headed = agents::complete_skill("---\n" + join(lines, "\n") + "\n---\n", "file");
    RC_ASSERT(once.name == "file" && agents::complete_skill(once.text, "other").text == once.text);
    RC_ASSERT(agents::complete_skill(headed.text, "other").name == headed.name);
  }));
}

TEST(Frames, WhatIsUnknownOrMisshapenIsNoFailure) {
  std::vector<Event> events;
  const agents::Emit emit = [&](Event event) { events.push_back(std::move(event)); };
  agents::ClaudeFrames claude;
  agents::CodexItems codex;
  for (const char* text :
       {R"({"type": "hologram"})", R"({"type": "assistant", "message": 7})",
        R"({"type": "user", "message": {"content": "x"}})", R"({"type": []})", "[1]", "{"}) {
    EXPECT_FALSE(claude.add(Json::parse(text), emit));
    codex.complete(Json::parse(text), emit);
  }
  EXPECT_THAT(events, IsEmpty());
  EXPECT_EQ(Json::parse(R"(["\ud83d", "\ud83d\ude00\ude00", "\\ud83d"])").texts(),
            (std::vector<std::string>{"\uFFFD", "\U0001F600\uFFFD", "\\ud83d"}));
  EXPECT_TRUE(Json::parse(std::string(100'000, '[') + std::string(100'000, ']')).is_null());
}

TEST(Frames, ClaudesTotalsAreCountedOnceWhetherOrNotTheyCarryOn) {
  const auto usage_after = [](int total, double cost) {
    agents::ClaudeFrames frames({.input_tokens = 500, .cost_usd = 5});
    const Json models = Json::object({{"m", Json::object({{"inputTokens", total}})}});
    frames.add(Json::object({{"type", "result"},
                             {"usage", Json::object({{"input_tokens", 100}})},
                             {"modelUsage", models},
                             {"total_cost_usd", cost}}),
               {});
    return frames.usage();
  };
  EXPECT_EQ(usage_after(600, 6), (TokenUsage{.input_tokens = 100, .cost_usd = 1}));
  EXPECT_EQ(usage_after(100, 1), (TokenUsage{.input_tokens = 100, .cost_usd = 1}));
  // These totals include a subagent.
  EXPECT_EQ(usage_after(800, 8), (TokenUsage{.input_tokens = 300, .cost_usd = 3}));
}

}  // namespace
}  // namespace sandfork::test
