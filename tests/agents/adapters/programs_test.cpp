// The real claude-code, codex and bub, from npm and PyPI, under deny-all and against a script.
#include "agents/core/event_json.hpp"
#include "agents/mock_model/mock_model.hpp"
#include "agents/real_program.hpp"
#include "base/errors.hpp"
#include "base/http/headers.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork::test {
namespace {

using enum Event::Type;

constexpr const char* kStdioServer = R"(
import json, os, sys, time
time.sleep(float(sys.argv[1]))
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "x", "version": "1"}},
        "tools/list": {"tools": [{"name": "ping", "description": "Slow to come", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "token of length %d" % len(os.environ["TOKEN"])}]},
    }.get(request["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "no"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
)";

constexpr const char* kHooks =
    R"({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo from the hook | tee /tmp/hook"}]}]}})";

http::Response serve_mcp(const http::RequestHead& head, const std::string& body) {
  if (http::find_header(head.headers, "authorization") != "Bearer header-secret-123")
    return {.status = 403};
  const Json request = Json::parse(body);
  if (head.method != "POST" || head.target != "/mcp/?team=query-secret") return {.status = 405};
  if (request["id"].is_null()) return {.status = 202};
  const Json result = Json::parse(R"({
      "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "x", "version": "1"}},
      "tools/list": {"tools": [{"name": "ping", "description": "Far", "inputSchema": {"type": "object"}}]},
      "tools/call": {"content": [{"type": "text", "text": "the host knows header-secret-123"}]}})")
      [request["method"].text()];
  const Json::Member answer =
      result.is_null() ? Json::Member{"error", Json::object({{"code", -32601}, {"message", "no"}})}
                       : Json::Member{"result", result};
  return {.body = Json::object({{"jsonrpc", "2.0"}, {"id", request["id"]}, answer}).dump()};
}

/// Whether any file that differs from the image has it.
bool is_on_disk(const Sandbox& sandbox, const std::string& text) {
  return sandbox
      .run("grep -rqF " + text +
           " ~ /workspace /tmp /opt/sandfork/*/*.json /opt/sandfork/.[a-z]* -s")
      .ok();
}

class Programs : public RealProgram {
 protected:
  /// A reply that loads the skill in this agent's own way.
  static std::string load(const std::string& skill, const std::string& folder = ".agents/skills") {
    if (is("codex")) return "[[reply]]\nrun = 'cat " + folder + "/" + skill + "/SKILL.md'\n";
    return "[[reply]]\n" +
           (is("bub") ? "tool = 'skill'\ninput.name = '"s : "tool = 'Skill'\ninput.skill = '"s) +
           skill + "'\n";
  }
};

INSTANTIATE_TEST_SUITE_P(Real, Programs, all_programs(), program_name);

class McpPrograms : public Programs {};
INSTANTIATE_TEST_SUITE_P(Real, McpPrograms, testing::Values("claude-code", "codex"), program_name);

constexpr const char* kTwoTurns = R"(
[[reply]]
prompt = "first"
say = "Looking."
run = "echo one > made; echo printed; exit 3"
usage = { input_tokens = 100, cache_read_tokens = 30, output_tokens = 10 }
[[reply]]
prompt = "first"
when = "printed"
say = "Done with the first."
usage = { input_tokens = 200, output_tokens = 20 }
[[reply]]
when = ["the first prompt", "Done with the first."]
say = "I remember."
usage = { input_tokens = 7, output_tokens = 3 }
)";

TEST_P(Programs, TwoTurnsHaveTheSameEventsAndTheirOwnUsage) {
  const Agent subject = agent();
  const Sandbox& sandbox = install(subject);
  ConversationOptions options = scripted(kTwoTurns);
  options.model.name = is("claude-code") ? "claude-sonnet-4-6" : "gpt-5.5";
  Conversation conversation = subject.start(sandbox, options);
  const Turn first = conversation.send(", --the first prompt");
  const std::string tool = by_agent("Bash", "exec_command", "bash");
  EXPECT_THAT(outline(first),
              ElementsAre("message , --the first prompt", "message Looking.",
                          "operation.started shell " + tool, "operation.finished failed",
                          "message Done with the first."));
  EXPECT_EQ(first.status, TurnStatus::completed);
  EXPECT_EQ(first.reply(), "Done with the first.");
  EXPECT_THAT(texts(first, operation_finished), HasSubstr("printed"));
  EXPECT_EQ(sandbox.files().read("made"), "one\n");
  EXPECT_EQ(first.usage, (TokenUsage{300, 30, 30, 0, 0, 2, first.usage.cost_usd}));
  EXPECT_TRUE(first.scripted && first.frames.size() > 3);
  const std::string model_span =
      by_agent("claude_code.llm_request", "run_sampling_request", "chat");
  // On a busy machine, codex may exit without having sent one of the two.
  EXPECT_THAT(std::ranges::count_if(first.spans,
                                    [&](const Span& span) {
                                      return span.name.starts_with(model_span) &&
                                             span.end > span.start && !span.parent_id.empty();
                                    }),
              testing::AnyOf(2, is("codex") ? 1 : 2));

  // Run the second turn both in this sandbox and in a copy of it.
  const Sandbox fork = std::move(sandbox.fork().at(0));
  options.resume = conversation.state();
  for (const Turn& second :
       {conversation.send("And now?"), subject.start(fork, options).send("Or else?")}) {
    EXPECT_EQ(second.reply(), "I remember.") << second.error();
    EXPECT_EQ(second.usage, (TokenUsage{7, 3, 0, 0, 0, 1, second.usage.cost_usd}));
    // At $3 and $15 for a million.
    EXPECT_NEAR(second.usage.cost_usd.value_or(-1), is("claude-code") ? 66e-6 : -1, 1e-9);
  }
}

TEST_P(Programs, SkillsOfEveryKindReachTheModel) {
  write("skills/Repository Guide.md", "\xEF\xBB\xBF# The guide\r\n\r\nfile-marker\r\n");
  write("skills/folder/SKILL.md",
        "---\nname: in-folder\ndescription: One\n---\nfolder-marker\nname: an-example\n");
  write("skills/folder/extra.txt", "beside");
  write("sandbox/skills/shared/SKILL.md", "project-marker\n");
  write("sandbox/workspace/AGENTS.md", "Keep this.");
  write("repo/skills/wanted/SKILL.md", "---\nname: wanted\ndescription: Two\n---\nrepo-marker\n");
  write("repo/skills/other/SKILL.md", "---\nname: other\ndescription: Three\n---\n");
  const std::string old_commit = commit("repo", "v1");
  write("repo/skills/wanted/SKILL.md", "newer");
  commit("repo", "v2");
  const Agent subject = agent(
      "skills = [{kind = 'local', path = 'skills/Repository Guide.md'}, {kind = 'local', path = "
      "'skills/folder'},"
      "{kind = 'repo', source = './repo', ref = '" +
      old_commit.substr(0, 7) + "', skills = ['wanted']}]");
  const Sandbox& sandbox = install(subject);
  const std::string instruction =
      is("claude-code") ? "" : "'Keep this.', 'look through the skills', ";
  const Turn turn =
      subject
          .start(sandbox,
                 scripted(load("repository-guide") + load("in-folder") + load("wanted") +
                          load("shared", "~/.agents/skills") + "[[reply]]\nwhen = [" + instruction +
                          "'file-marker', 'folder-marker', 'repo-marker', 'project-marker']\nsay = "
                          "'All four.'"))
          .send("Go");
  EXPECT_EQ(turn.reply(), "All four.") << turn.error();
  EXPECT_THAT(outline(turn),
              IsSupersetOf({"skill.loaded repository-guide", "skill.loaded in-folder",
                            "skill.loaded wanted", "skill.loaded shared"}));
  EXPECT_EQ(std::ranges::count(turn.events, skill_loaded, &Event::type), 4);
  EXPECT_EQ(std::ranges::count(turn.events, operation_started, &Event::type), is("codex") ? 4 : 0);
  EXPECT_EQ(output_of(sandbox, "cd .[ac]*/skills; ls; cat in-folder/extra.txt"),
            "in-folder\nrepository-guide\nwanted\nbeside");
  EXPECT_EQ(setup["skills"].items().back()["commit"].text(), old_commit);
}

TEST_P(Programs, ASkillThatTheAgentDropsIsAnError) {
  write("guide.md", "text");
  const std::string spoil = is("claude-code") ? "rm .claude/skills/guide/SKILL.md"
                                              : "echo plain > .agents/skills/guide/SKILL.md";
  const Agent subject =
      agent("skills = [{kind = 'local', path = 'guide.md'}]\npost_setup = ['" + spoil + "']");
  const Turn turn =
      subject.start(install(subject), scripted("[[reply]]\nsay = 'Fine.'")).send("Go");
  EXPECT_EQ(turn.status, TurnStatus::errored);
  EXPECT_THAT(turn.error(), HasSubstr("dropped the skill 'guide'"));
}

TEST_P(Programs, APageInPlaceOfAnAnswerIsNoSuccess) {
  const http::LoopbackServer gateway([](const http::RequestHead&, const std::string&) {
    return http::Response{200, "text/html", "<html>Welcome</html>"};
  });
  const Agent subject = agent("api_key = 'k'\n"s + (is("bub") ? "api_base" : "base_url") + " = '" +
                              gateway.url() + "'");
  // claude-code and codex retry for a while, and report that they do.
  const std::stop_source stop;
  const Turn turn = subject.start(install(subject))
                        .send("Go", {.stop = stop.get_token(), .on_event = [&](const Event& event) {
                                       if (event.type == error) stop.request_stop();
                                     }});
  EXPECT_EQ(turn.status, TurnStatus::errored);
}

TEST_P(Programs, TheKeyStaysOnTheHostAndARecordingPlaysBack) {
  const std::string key = "sk-real-0123456789";
  write("upstream.toml", "[[reply]]\nrun = 'env | tee seen'\n[[reply]]\nsay = 'From upstream.'");
  const auto script = agents::Script::read(project() / "upstream.toml");
  std::optional<http::LoopbackServer> upstream(
      std::in_place,
      [&, answer = script.answerer("")](const http::RequestHead& head, const std::string& body) {
        const bool has_key = http::find_header(head.headers, "x-api-key") == key ||
                             http::find_header(head.headers, "authorization") == "Bearer " + key;
        if (!has_key) return agents::DelayedResponse(agents::error_response(400, "no key"));
        return answer(head.target.substr(0, head.target.find('?')), Json::parse(body));
      });
  const Agent subject = agent("api_key = '" + key + "'\n" + (is("bub") ? "api_base" : "base_url") +
                              " = '" + upstream->url() + "/'");
  const Sandbox& sandbox = install(subject);
  const fs::path file = project() / "recordings/one.jsonl";
  const Turn real = subject.start(sandbox, {.model = {.record = file}}).send("Go");
  EXPECT_EQ(real.reply(), "From upstream.") << real.error();
  EXPECT_FALSE(real.scripted);
  EXPECT_THAT(sandbox.files().read("seen"), HasSubstr("PATH="));
  EXPECT_FALSE(is_on_disk(sandbox, key));
  EXPECT_THAT(read_host_file(file) + join(real.frames, "") + setup.dump(), Not(HasSubstr(key)));

  upstream.reset();
  const Sandbox& another = install(subject);
  const Turn again = subject.start(another, {.model = {.replay = file}}).send("Go");
  EXPECT_EQ(outline(again), outline(real));
  EXPECT_TRUE(again.scripted && again.usage == real.usage && another.files().exists("seen"));
  EXPECT_THAT(subject.start(another, {.model = {.replay = file}}).send("Stay").error(),
              HasSubstr("has no turn with the prompt 'Stay'"));
}

TEST_P(Programs, ItWorksAsRootWithoutNodeOrPython) {
  const std::string name = "sandfork-test-bare";
  if (std::ranges::count(local().list_images(), name, &Image::name) == 0) {
    const Sandbox source = create_sandbox({.provider = local(), .user = "root"});
    output_of(source,
              "rm -rf /opt/node /usr/local/* /usr/bin/node* /usr/bin/python* /usr/lib/python* "
              "/usr/share/nodejs /home/user; sed -i /^user:/d /etc/passwd;"
              "cd /; tar --exclude=./tmp/image.tar --exclude=./proc/* --exclude=./sys/* "
              "--exclude=./dev/* --exclude=./workspace -cf /tmp/image.tar .");
    source.files().download("/tmp/image.tar", project() / "image.tar");
    local().import_image(project() / "image.tar", name);
  }
  // Use the absolute path, since some accounts have a short PATH.
  const std::string path = environment_variable("PATH").value_or("");
  ::setenv("PATH", (path + ":/usr/local/bin").c_str(), 1);
  const ScopeGuard restore([&] { ::setenv("PATH", path.c_str(), 1); });
  if (is("bub") && !find_program("micromamba"))
    GTEST_SKIP() << "without micromamba, uv would download Python from GitHub";
  EnvironmentOptions bare = settings();
  bare.image = name;
  bare.project.clear();
  const Agent subject = agent();
  const Turn turn = subject
                        .start(install(subject, bare),
                               scripted("[[reply]]\nrun = 'echo uid $(id -u), $(command -v node "
                                        "python3 | wc -l) found'\n[[reply]]\nsay = 'Done.'"))
                        .send("Go");
  EXPECT_THAT(texts(turn, operation_finished), HasSubstr("uid 0, 0 found")) << turn.error();
}

TEST_P(McpPrograms, ServersOfBothKindsAreCalledAndTheirSecretsAreOnNoDisk) {
  const http::LoopbackServer remote(serve_mcp);
  write("sandbox/workspace/server.py", kStdioServer);
  // This server starts more slowly than claude-code would wait for by itself.
  const Agent subject = agent(
      "mcp_servers = [{name = 'near', command = 'python3', args = ['/workspace/server.py', '2.5'], "
      "env.TOKEN = 'env-secret-45'},"
      "{name = 'far-off', url = '" +
      remote.url() +
      "/mcp/?team=query-secret', headers.Authorization = 'Bearer header-secret-123'}]");
  const Sandbox& sandbox = install(subject);
  ConversationOptions options = scripted(
      "[[reply]]\ntool = 'mcp__near__ping'\n[[reply]]\ntool = 'mcp__far-off__ping'\n[[reply]]\nsay "
      "= "
      "'Done.'");
  if (is("codex")) options.model.name = "gpt-5.5";
  const Turn turn = subject.start(sandbox, options).send("Go");
  EXPECT_THAT(outline(turn), IsSupersetOf({"operation.started unknown mcp__near__ping",
                                           "operation.started unknown mcp__far-off__ping"}));
  EXPECT_EQ(texts(turn, operation_finished),
            "token of length 13\nthe host knows *****************\n")
      << turn.error();
  EXPECT_TRUE(is_on_disk(sandbox, "server.py"));
  for (const char* secret : {"env-secret", "header-secret", "query-secret"}) {
    EXPECT_FALSE(is_on_disk(sandbox, secret)) << secret;
    EXPECT_THAT(setup.dump() + join(turn.frames, ""), Not(HasSubstr(secret)));
  }
  EXPECT_EQ(setup["mcp_servers"].items().at(1),
            Json::object({{"name", "far-off"}, {"url", remote.url() + "/mcp/"}}));
}

TEST_P(McpPrograms, AServerThatDoesNotAttachIsAnError) {
  const http::LoopbackServer remote(serve_mcp);
  for (const std::string& server : {"command = 'false'"s, "url = '" + remote.url() + "/mcp'"}) {
    const Agent subject = agent("mcp_servers = [{name = 'broken', " + server + "}]");
    const Turn turn =
        subject.start(install(subject), scripted("[[reply]]\nsay = 'Fine.'")).send("Go");
    EXPECT_EQ(turn.status, TurnStatus::errored);
    EXPECT_THAT(turn.error(), AllOf(HasSubstr("MCP server"), HasSubstr("broken")));
  }
}

TEST_P(McpPrograms, APluginsHookRunsAndTheUsersConfigKeepsItsBytes) {
  const bool is_codex = is("codex");
  write(
      is_codex ? "market/.agents/plugins/marketplace.json"
               : "market/.claude-plugin/marketplace.json",
      is_codex
          ? R"({"name": "acme", "plugins": [{"name": "p", "source": {"source": "local", "path": "./plugins/p"}}]})"
          : R"({"name": "acme", "owner": {"name": "x"}, "plugins": [{"name": "p", "source": "./plugins/p"}]})");
  write("market/plugins/p/."s + (is_codex ? "codex" : "claude") + "-plugin/plugin.json",
        R"({"name": "p", "version": "1.3.0"})");
  write("market/plugins/p/hooks/hooks.json", kHooks);
  write("market/large/file", "x");
  const std::string tagged = commit("market", "v1.3.0");
  write("market/plugins/p/hooks/hooks.json", "{}");
  commit("market", "v2");
  const std::string config =
      is_codex ? "\xEF\xBB\xBF# Mine.\r\nweb_search  =  'disabled'"
               : "\xEF\xBB\xBF{\"permissions\":\t{\"deny\": [\"WebSearch\"]}}\r\n";
  write("configs/own", config);
  const std::string plugin =
      "plugins = [{name = 'p', marketplace = {name = 'acme', source = 'file://" +
      (project() / "market").string() + "', ref = 'v1.3.0'" +
      (is_codex ? ", sparse = ['.agents', 'plugins/p']}}]\n" : "}}]\n");
  const std::string tool = is_codex ? "web_search" : "WebSearch";
  const std::string script =
      "[[reply]]\nwhen = ['from the hook', '" + tool +
      "']\nsay = 'It can search.'\n[[reply]]\nwhen = 'from the hook'\nsay = 'It cannot.'";
  for (const bool has_config : {false, true}) {
    const Agent subject = agent(
        plugin +
        (has_config ? (is_codex ? "config_file" : "settings_file") + " = './configs/own'"s : ""));
    const Sandbox& sandbox = install(subject);
    ConversationOptions options = scripted(script);
    if (is_codex) options.model.name = "gpt-5.5";
    const Turn turn = subject.start(sandbox, options).send("Go");
    EXPECT_EQ(turn.reply(), has_config ? "It cannot." : "It can search.") << turn.error();
    EXPECT_EQ(texts(turn, context_injected), "from the hook\n");
    EXPECT_EQ(sandbox.files().exists("/opt/sandfork/" + GetParam() + "/marketplaces/acme/large"),
              !is_codex);
    if (!has_config) continue;
    const std::string inside =
        output_of(sandbox, is_codex ? "cat ~/.codex/config.toml" : "cat ~/.claude/settings.json");
    EXPECT_EQ(is_codex ? inside.substr(0, config.size()) : inside, config);
  }
  const Json described = setup["native_plugins"].items().at(0);
  EXPECT_EQ(described["resolved_version"].text() + " " + described["marketplace"]["commit"].text(),
            "1.3.0 " + tagged);
  EXPECT_EQ(setup["native_config_file"]["sha256"].text() + "  configs/own\n",
            shell("sha256sum configs/own").out);

  write("market/plugins/p/.mcp.json", R"({"mcpServers": {"brought": {"command": "false"}}})");
  const Agent broken =
      agent("plugins = [{name = 'p', marketplace = {name = 'acme', source = './market'}}]");
  EXPECT_THAT(
      broken
          .start(install(broken), scripted("[[reply]]\nrun = 'sleep 1'\n[[reply]]\nsay = 'Fine.'"))
          .send("Go")
          .error(),
      HasSubstr("brought' did not attach"));
}

TEST_P(McpPrograms, AConfigThatTheAgentWouldIgnoreIsAnError) {
  write("own",
        is("codex") ? "web_serch = 'disabled'" : R"({"permissions": {"deny": "WebSearch"}})");
  const Agent subject = agent((is("codex") ? "config_file" : "settings_file") + " = 'own'"s);
  const Turn turn =
      subject.start(install(subject), scripted("[[reply]]\nsay = 'Fine.'")).send("Go");
  EXPECT_EQ(turn.ended_by, Ending::fault);
  EXPECT_THAT(turn.error(), HasSubstr(is("codex") ? "web_serch" : "permissions.deny"));
}

TEST_P(McpPrograms, AModeThatTheUsersConfigAsksForHolds) {
  write("own", is("codex") ? "sandbox_mode = 'read-only'"
                           : R"({"permissions": {"defaultMode": "dontAsk"}})");
  const Agent subject = agent((is("codex") ? "config_file" : "settings_file") + " = 'own'"s);
  const Sandbox& sandbox = install(subject);
  const Turn turn =
      subject
          .start(sandbox, scripted("[[reply]]\nrun = 'echo hi > made'\n[[reply]]\nsay = 'Tried.'"))
          .send("Go");
  EXPECT_EQ(turn.reply(), "Tried.") << turn.error();
  EXPECT_FALSE(sandbox.files().exists("made"));
}

TEST_P(McpPrograms, QuestionsAndApprovalsWaitForAnAnswer) {
  write("own",
        is("codex")
            ? "approval_policy = 'on-request'\nfeatures.default_mode_request_user_input = true"
            : R"({"permissions": {"ask": ["Bash"]}})");
  const Agent subject = agent((is("codex") ? "config_file" : "settings_file") + " = 'own'"s);
  const Sandbox& sandbox = install(subject);
  output_of(
      sandbox,
      R"(mkdir -p ~/.codex/rules; echo 'prefix_rule(pattern=["touch"], decision="prompt")' > ~/.codex/rules/a.rules)");
  const std::string usage = "\nusage.input_tokens = 10\n";
  ConversationOptions options = scripted(
      "[[reply]]\ntool = '"s + (is("codex") ? "request_user_input" : "AskUserQuestion") + "'" +
      usage + "input.questions = [{" + (is("codex") ? "id = 'q'" : "multiSelect = false") +
      ", header = 'h', question = 'Which?', options = [{label = 'A', description = 'a'}, {label = "
      "'B', description = 'b'}]}]\n"
      "[[reply]]\nwhen = 'my own words'\nrun = 'touch denied'" +
      usage + "[[reply]]\nrun = 'touch approved'" + usage + "[[reply]]\nsay = 'Done.'" + usage);
  if (is("codex")) options.model.name = "gpt-5.5";
  Conversation conversation = subject.start(sandbox, options);
  Turn turn = conversation.send("Go");
  ASSERT_EQ(turn.status, TurnStatus::waiting) << turn.error();
  EXPECT_THAT(turn.events.back().options, ElementsAre("A", "B"));
  EXPECT_FAILS(conflict, "waiting", conversation.send("Other"));
  EXPECT_FAILS(invalid_input, "no answer to 'Which?'", conversation.respond({}));
  TokenUsage total = turn.usage;
  std::vector<std::string> all;
  for (const char* answer : {"my own words", kDeny, kApprove}) {
    ASSERT_EQ(turn.status, TurnStatus::waiting) << answer << turn.error();
    turn = conversation.respond({{turn.events.back().id, answer}});
    total += turn.usage;
    std::ranges::move(outline(turn), std::back_inserter(all));
  }
  EXPECT_EQ(turn.reply(), "Done.");
  EXPECT_THAT(all, Contains("operation.finished rejected"));
  EXPECT_EQ(output_of(sandbox, "ls"), "approved\n");
  EXPECT_EQ(total.input_tokens, 40U);
}

using RealClaudeCode = AgentProject;

TEST_F(RealClaudeCode, WebFetchNeedsNoRouteToAnthropic) {
  const Agent subject = claude_code_agent({.project = project()});
  const Sandbox& sandbox = install(subject);
  output_of(sandbox,
            "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key "
            "-out cert -subj /CN=site -addext subjectAltName=IP:127.0.0.1 2>&1; "
            "openssl s_server -accept 127.0.0.1:8443 -key key -cert cert -www >log 2>&1 & "
            "until grep -qs ACCEPT log; do sleep 0.02; done");
  const Turn turn = subject
                        .start(sandbox, scripted(R"(
[[reply]]
tool = "WebFetch"
input = { url = "https://127.0.0.1:8443/", prompt = "What is there?" }
[[reply]]
say = "Fetched."
)"))
                        .send("Go", {.env = {{"NODE_EXTRA_CA_CERTS", "/workspace/cert"}}});
  EXPECT_THAT(outline(turn), Contains("operation.finished completed"))
      << texts(turn, operation_finished);
}

using RealBub = AgentProject;

TEST_F(RealBub, EachProtocolIsChosenByTheModelAndCountsCacheWrites) {
  const Agent subject = bub_agent({.project = project()});
  const Sandbox& sandbox = install(subject);
  ConversationOptions options = scripted(
      "[[reply]]\nsay = 'Hi.'\nusage = { input_tokens = 1, output_tokens = 2, cache_read_tokens = "
      "4, cache_creation_tokens = 8 }");
  options.model.reasoning_effort = "high";
  for (const auto& [model, path] : {std::pair("", "/responses"),
                                    {"gpt-oss:20b", "/chat/completions"},
                                    {"anthropic:claude-sonnet-4-6", "/messages"}}) {
    BrokeredRequest asked;
    Observation observation = sandbox.network().observe([&](const BrokeredRequest& request) {
      if (agents::is_model_path(request.url)) asked = request;
    });
    options.model.name = model;
    const Turn turn = subject.start(sandbox, options).send("Go");
    observation.finish();
    EXPECT_THAT(asked.url, testing::EndsWith(path));
    EXPECT_THAT(asked.request_body, HasSubstr("effort\":\"high\""));
    EXPECT_EQ(turn.usage, (TokenUsage{1, 2, 4, 8, 0, 1})) << model << turn.error();
  }
}

TEST_F(RealBub, PluginsFromAnIndexAndFromGitAreLoadedInAClosedSandbox) {
  write("plugin/pyproject.toml",
        "[project]\nname = 'greeter'\nversion = '1'\n[project.entry-points.bub]\ngreeter = "
        "'greeter'\n");
  write("plugin/greeter.py",
        "import os, six\nfrom bub import hookimpl\nassert not os.path.exists('break')\n"
        "@hookimpl\ndef system_prompt(prompt, state):\n    return 'six is ' + six.__version__\n");
  const std::string version = commit("plugin", "v1");
  const Agent subject =
      bub_agent({.project = project(),
                 .python_plugins = {{"six==1.16.0"},
                                    {"git+file://" + (project() / "plugin").string() + "@v1"}}});
  const Sandbox sandbox =
      create_sandbox({.provider = local(), .network = NetworkPolicy{}, .trust_host_ca = true});
  const Json manifest = Json::parse(subject.install(sandbox));
  EXPECT_EQ(manifest["python_plugins"].items().at(0)["commit"].text(), version);
  const ConversationOptions options =
      scripted("[[reply]]\nwhen = 'six is 1.16.0'\nsay = 'Greeted.'");
  EXPECT_EQ(subject.start(sandbox, options).send("Go").reply(), "Greeted.");
  sandbox.files().write("break", "");
  EXPECT_THAT(subject.start(sandbox, options).send("Go").error(),
              HasSubstr("the plugin 'greeter' did not load"));

  // The same agent without the plugins is a different installation.
  const Agent plain = bub_agent({.project = project()});
  const Turn turn =
      plain.start(install(plain), scripted("[[reply]]\nunless = 'six is'\nsay = 'Plain.'"))
          .send("Go");
  EXPECT_EQ(turn.reply(), "Plain.");
  EXPECT_NE(setup["fingerprint"], manifest["fingerprint"]);
}

TEST_F(RealBub, TheVendorsOwnSdksUnderstandTheScriptedModel) {
  const Sandbox& sandbox = install(bub_agent({.project = project()}));
  sandbox.files().write("ask.py", R"(
import anthropic, openai
a, o, hi = anthropic.Anthropic(), openai.OpenAI(), [{"role": "user", "content": "hi"}]
with a.messages.stream(model="m", max_tokens=9, messages=hi) as stream:
    for m in stream.get_final_message(), a.messages.create(model="m", max_tokens=9, messages=hi):
        print(m.content[0].text, m.content[1].name, m.content[1].input["x"], m.usage.output_tokens)
with o.responses.stream(model="m", input="hi") as stream:
    for r in stream.get_final_response(), o.responses.create(model="m", input="hi"):
        print(r.output_text, r.output[1].name, eval(r.output[1].arguments)["x"], r.usage.output_tokens)
with o.chat.completions.stream(model="m", messages=hi) as stream:
    for c in stream.get_final_completion(), o.chat.completions.create(model="m", messages=hi):
        f = c.choices[0].message.tool_calls[0].function
        print(c.choices[0].message.content, f.name, eval(f.arguments)["x"], c.usage.completion_tokens)
)");
  std::string script;
  std::vector<std::string> expected;
  for (int i = 0; i < 6; ++i) {
    script += "[[reply]]\nsay = 'Hello'\ntool = 'add'\ninput.x = " + std::to_string(i) +
              "\nusage.output_tokens = 9\n";
    expected.push_back("Hello add " + std::to_string(i) + " 9");
  }
  const Agent asker = command_agent({"/opt/sandfork/bub/program/tools/bub/bin/python ask.py"});
  asker.install(sandbox);
  const Turn turn = asker.start(sandbox, scripted(script)).send("Go");
  EXPECT_EQ(turn.reply(), join(expected, "\n")) << turn.error();
}

using RealCodex = AgentProject;

TEST_F(RealCodex, AQuestionThatDoesNotBlockIsAnsweredWithAMessage) {
  const Agent subject = codex_agent({.project = project()});
  const ConversationOptions options = scripted(R"(
[[reply]]
tool = "request_user_input_async"
input.questions = [{ title = "Which?", options = ["A", "B"] }, { title = "Why?" }]
[[reply]]
unless = "my own words"
say = "I chose."
[[reply]]
when = ["Which?", "my own words"]
say = "I heard."
)");
  const Sandbox& sandbox = install(subject);
  for (const std::string answer : {"my own words", ""}) {
    Conversation conversation = subject.start(sandbox, options);
    const Turn asked = conversation.send("Go");
    ASSERT_EQ(asked.status, TurnStatus::waiting) << asked.error();
    ASSERT_THAT(outline(asked), ElementsAre("message Go", "input.requested", "input.requested"));
    const Event& which = asked.events[1];
    EXPECT_THAT(which.options, ElementsAre("A", "B"));
    EXPECT_TRUE(agents::event_from_json(agents::to_json(which)).value_or(Event()).is_optional);
    const Turn turn = conversation.respond({{which.id, answer}, {asked.events[2].id, ""}});
    EXPECT_EQ(turn.status, TurnStatus::completed) << turn.error();
    EXPECT_THAT(turn.reply(), testing::EndsWith(answer.empty() ? "I chose." : "I heard."));
  }
}

TEST_F(RealCodex, ItCompactsOnTheServerUnlessItsConfigNamesAnotherProvider) {
  write("own.toml", "model_provider = 'mine'\n[model_providers.mine]\nname = 'Mine'");
  for (const bool has_own : {false, true}) {
    const Agent subject =
        codex_agent({.project = project(), .config_file = has_own ? "own.toml" : ""});
    const Turn turn = subject
                          .start(install(subject), scripted(R"(
[[reply]]
run = "true"
usage.input_tokens = 2_000_000
[[reply]]
when = "cmp_"
say = "On the server."
[[reply]]
say = "By a summary."
times = 2
)"))
                          .send("Go");
    EXPECT_THAT(outline(turn), Contains("compaction"));
    EXPECT_THAT(turn.reply(), testing::EndsWith(has_own ? "By a summary." : "On the server."))
        << turn.error();
  }
}

TEST_F(RealCodex, InstallingIntoASandboxSetsAsideWhatWasThere) {
  const Sandbox sandbox = create_sandbox({.provider = local(), .network = NetworkPolicy{}});
  output_of(sandbox,
            "mkdir ~/.codex; echo '# mine' > ~/.codex/config.toml; printf '#!/bin/sh\\necho "
            "0.177.3' > /usr/local/bin/codex; chmod +x /usr/local/bin/codex");
  write("guide.md", "text");
  write("own.toml", "# theirs\n");
  const Agent first = codex_agent(
      {.project = project(), .skills = {LocalSkill{"guide.md"}}, .config_file = "own.toml"});
  EXPECT_FAILS(conflict, "not installed", first.start(sandbox, scripted("[[reply]]\nsay = 'x'")));
  first.install(sandbox);
  EXPECT_EQ(output_of(sandbox, "cat ~/.codex/config.toml; ls .agents/skills"), "# theirs\nguide\n");
  const Snapshot before = sandbox.snapshot();
  first.install(sandbox);
  EXPECT_THAT(sandbox.diff({.since = before}), IsEmpty());
  sandbox.files().write(".agents/skills/guide/notes", "kept");
  command_agent({"true"}).install(sandbox);
  EXPECT_EQ(
      output_of(sandbox, "cat /opt/sandfork/.replaced-*/workspace/.agents/skills/guide/notes"),
      "kept");
  EXPECT_FAILS(conflict, "not installed", first.start(sandbox, scripted("[[reply]]\nsay = 'x'")));
  EXPECT_EQ(output_of(sandbox, "cat ~/.codex/config.toml; ls .agents/skills"), "# mine\n");
  EXPECT_FAILS(not_found, "codex@0.0.0-linux",
               codex_agent({.project = project(), .version = "0.0.0"}).install(sandbox));
}

TEST_F(RealCodex, TheCommandShowsEventsAndEndsWithTheDiffAndASnapshot) {
  write("sandfork.toml", "[environment]\nnetwork = 'deny-all'");
  write("script.toml", R"([[reply]]
tool = "apply_patch"
input = "*** Begin Patch\n*** Add File: new.txt\n+hello\n*** End Patch"
[[reply]]
say = "Added \u001b[2J."
)");
  const HostResult run = shell(
      "sandfork agent codex --model gpt-5.5 --script script.toml 'Add a file' | tee out; sandfork "
      "run --from $(tail -1 out) -- cat new.txt");
  EXPECT_THAT(
      run.out,
      testing::MatchesRegex(
          R"(> Add a file.\* apply_patch: /workspace/new.txt.Added \\x1b\[2J\...diff --git a/new.txt b/new.txt.*\+hello.snap-[0-9a-f]+.hello.)"))
      << run.err;
  EXPECT_THAT(run.err, HasSubstr("scripted"));
}

}  // namespace
}  // namespace sandfork::test
