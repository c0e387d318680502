// Tests what all agents share, using commands and callbacks as the agents.
#include "agents/agent_project.hpp"
#include "base/http/server.hpp"
#include "base/text/strings.hpp"
#include "evals/attempt/attempt_record.hpp"

namespace sandfork::test {
namespace {

using Conversations = AgentProject;

TEST_F(Conversations, ACommandGetsThePromptAndItsOutputIsTheReply) {
  const Agent agent =
      command_agent({"cat; echo; sleep 0.05; echo; echo $SANDFORK_MODEL; echo aside >&2"});
  const std::string prompt = "$(no) 'quoting'\n" + std::string(300'000, 'x');
  const Turn turn = agent.start(install(agent), {.model = {"m"}}).send(prompt);
  EXPECT_TRUE(turn.reply() == prompt + "\n\nm");
  EXPECT_THAT(turn.frames, ElementsAre("aside"));
}

TEST_F(Conversations, EachWayToEndHasItsStatus) {
  const Agent agent = command_agent({"eval \"$(cat)\""});
  Conversation conversation = agent.start(install(agent));
  const auto end_of = [&](const std::string& prompt, Timeout timeout = {}) {
    const Turn turn = conversation.send(prompt, {timeout});
    return std::string(to_string(turn.status)) + " " + std::string(to_string(turn.ended_by)) +
           ": " + turn.error();
  };
  EXPECT_EQ(end_of("echo why >&2; exit 3"), "failed exit_status: the command exited with 3: why");
  EXPECT_THAT(end_of("no-such-program"),
              HasSubstr("failed exit_status: the command exited with 127"));
  EXPECT_THAT(end_of("sh -c 'kill -SEGV $$'"), HasSubstr("failed crash"));
  EXPECT_THAT(end_of("sleep 100", 50ms), HasSubstr("failed time: the agent ran out of time"));
  EXPECT_EQ(end_of("yes"), "failed output: the agent wrote more than 64 MiB in one turn");
  EXPECT_EQ(end_of("true"), "completed none: ");
  const std::stop_source stop;
  const Turn turn =
      conversation.send("printf 'a\\nunfinished'; sleep 100",
                        {.stop = stop.get_token(), .on_event = [&](const Event& event) {
                           if (event.text == "a") stop.request_stop();
                         }});
  EXPECT_EQ(turn.reply() + ", " + turn.error(), "a\nunfinished, the agent was interrupted");
  EXPECT_EQ(end_of("chmod 0 /workspace"), "completed none: ");
  EXPECT_THAT(end_of("true"), HasSubstr("failed crash: cannot enter the working directory"));
}

TEST_F(Conversations, TheStartAndTheEndOfStderrAreKeptHoweverTheTurnEnds) {
  const Agent agent = command_agent({"seq 100000 >&2; echo ready; eval \"$(cat)\""});
  Conversation conversation = agent.start(install(agent));
  for (const char* end : {"true", "false"}) {
    const std::string err = conversation.send(end).err;
    EXPECT_THAT(err, AllOf(testing::StartsWith("1\n2\n"), HasSubstr("\n1859\n["),
                           HasSubstr(" bytes are left out here]\n98636\n"),
                           testing::EndsWith("\n100000\n")));
  }
  const std::stop_source stop;
  const auto on_event = [&](const Event& event) {
    if (event.text == "ready") stop.request_stop();
  };
  EXPECT_THAT(conversation.send("sleep 100", {.stop = stop.get_token(), .on_event = on_event}).err,
              testing::StartsWith("1\n2\n"));
}

TEST_F(Conversations, ACommandThatFailsWhileItsModelIsDownHasHadAnOutage) {
  const Agent agent = command_agent(
      {R"sh(ask() { curl -s --fail-with-body $OPENAI_BASE_URL/chat/completions -d {} -H "Authorization: Bearer ${1:-$OPENAI_API_KEY}"; }; eval "$(cat)")sh"});
  const Sandbox& sandbox = install(agent);
  const auto turn_with = [&](const std::string& reply, const std::string& prompt,
                             Timeout timeout = {}) {
    return agent.start(sandbox, scripted("[[reply]]\n" + reply + "\n[[reply]]\nsay = 'Back.'"))
        .send(prompt, {timeout});
  };
  const Turn limited = turn_with("status = 429\nretry_after = '7s'", "ask");
  EXPECT_EQ(limited.ended_by, Ending::outage);
  EXPECT_EQ(limited.retry_after, 7s);
  EXPECT_EQ(limited.error(), "the model's API answered 429, and then the command exited with 22");
  EXPECT_EQ(turn_with("status = 503", "until ask; do sleep 0.1; done", 2s).ended_by,
            Ending::outage);
  EXPECT_EQ(turn_with("status = 401", "ask").ended_by, Ending::fault);
  EXPECT_EQ(turn_with("status = 429\ncode = 'insufficient_quota'", "ask").ended_by, Ending::fault);
  // In the following cases the API is not to blame.
  EXPECT_EQ(turn_with("status = 401", "ask made-up").ended_by, Ending::exit_status);
  EXPECT_EQ(turn_with("status = 400", "ask").ended_by, Ending::exit_status);
  EXPECT_EQ(turn_with("status = 503\ntimes = 1", "ask; ask; false").ended_by, Ending::exit_status);
  EXPECT_EQ(turn_with("status = 503", "ask; true").ended_by, Ending::none);
  EXPECT_EQ(turn_with("say = 'Late.'\ndelay = '1h'", "ask", 300ms).ended_by, Ending::time);
}

TEST_F(Conversations, AnOutageBehindASecretCountsToo) {
  const http::LoopbackServer api(
      [](const http::RequestHead&, const std::string&) { return http::Response{.status = 529}; });
  ::setenv("OWN_MODEL_KEY", "made-up-key", 1);
  const Sandbox sandbox = create_sandbox({.provider = local(),
                                          .network = NetworkPolicy{},
                                          .secrets = {{{"OWN_MODEL_KEY", api.url()}}}});
  ::unsetenv("OWN_MODEL_KEY");
  const Agent agent = command_agent({"curl -sf $OWN_MODEL_KEY_URL/$(cat) -d {}"});
  agent.install(sandbox);
  EXPECT_EQ(agent.start(sandbox).send("v1/messages").ended_by, Ending::outage);
  EXPECT_EQ(agent.start(sandbox).send("weather").ended_by, Ending::exit_status);
}

TEST_F(Conversations, HooksRunInOrderAndThenInReverse) {
  const auto note = [](const std::string& word) {
    return Hook("printf '" + word + " ' >> /tmp/log");
  };
  const Hook callback = [](const Sandbox& sandbox) { sandbox.run("printf 'two ' >> /tmp/log"); };
  const Agent agent =
      command_agent({"true", {note("one"), callback}, {note("last"), "exit 4", note("first")}});
  const Sandbox& sandbox = install(agent);
  EXPECT_FALSE(sandbox.files().exists("/tmp/log"));
  Conversation conversation = agent.start(sandbox);
  EXPECT_FAILS(step_failed, "the pre_teardown hook 'exit 4' exited with 4", conversation.close());
  conversation.close();
  EXPECT_EQ(sandbox.files().read("/tmp/log"), "one two first last ");

  const Agent broken =
      command_agent({"true", {"echo why; false", note("never")}, {note("cleaned")}});
  const Sandbox& other = install(broken);
  EXPECT_FAILS(invalid_input, "no file", broken.start(other, {.model = {.script = "missing"}}));
  EXPECT_FALSE(other.files().exists("/tmp/log"));
  EXPECT_FAILS(step_failed, "exited with 1: why", broken.start(other));
  EXPECT_EQ(other.files().read("/tmp/log"), "cleaned ");
}

TEST_F(Conversations, AnAgentOfYourOwnIsInstalledOnceAndGetsAPlaceholder) {
  int installs = 0;
  const PrepareStep step(project().string(), [&](const Sandbox& sandbox) {
    sandbox.files().write("/opt/mine", std::to_string(++installs));
  });
  const Agent agent = define_sandbox_agent(
      {.name = "mine",
       .install = {step},
       .api = ModelApi{"MY_KEY", "MY_URL", "http://127.0.0.1:1/v1", "real-key-123"},
       .send = [](TurnContext& context) {
         context.memory += context.prompt;
         context.usage = {
             .input_tokens = 2'000'000, .output_tokens = 1'000'000, .cache_read_tokens = 1'000'000};
         context.emit({Event::Type::message, context.memory + " " + context.env.at("MY_KEY")});
         return TurnStatus::completed;
       }});
  install(agent);
  Conversation conversation = agent.start(install(agent), {.model = {.prices = Prices{1, 10}}});
  conversation.send("a");
  const Turn turn = conversation.send("b");
  EXPECT_EQ(installs, 1);
  EXPECT_EQ(turn.reply(), "ab sandfork-MY_KEY-stand-in");
  EXPECT_EQ(turn.usage.cost_usd, 13);
}

TEST_F(Conversations, AScriptBranchesAndSaysWhenItHasRunOut) {
  const Agent agent = command_agent(
      {R"(for word in $(cat); do curl -s $OPENAI_BASE_URL/chat/completions -d "{\"x\": [\"$word\"]}" | jq -r .choices[0].message.content; done)"});
  Conversation conversation = agent.start(
      install(agent), scripted("[[reply]]\nwhen = 'red'\nsay = '1'\n[[reply]]\nunless = 'red'\nsay "
                               "= '2'\n[[reply]]\nprompt = 'green'\nsay = '3'"));
  EXPECT_EQ(conversation.send("red green red").reply(), "1\n2\n3");
  EXPECT_EQ(conversation.send("green green").reply(), "2\n3");
  const Turn turn = conversation.send("red red");
  EXPECT_EQ(turn.status, TurnStatus::errored);
  EXPECT_THAT(turn.error(), HasSubstr("has no reply left for the prompt 'red red'"));
}

TEST_F(Conversations, TracesArriveUnderDenyAllAndBadOnesAreRefused) {
  const Agent agent = command_agent(
      {R"(post() { curl -so /dev/null -w '%{http_code} ' --data-binary @- "$@" $OTEL_EXPORTER_OTLP_TRACES_ENDPOINT; }
      gzip | post -H Content-Type:application/json -H Content-Encoding:gzip
      echo '{' | post -H Content-Type:application/json; printf '\012\177' | post
      head -c 40M /dev/zero | gzip | post -H Content-Encoding:gzip; head -c 40M /dev/zero | post)"});
  const Turn turn =
      agent.start(install(agent))
          .send(
              R"({"resourceSpans": [{"scopeSpans": [{"spans": [{"traceId": "AB", "spanId": "01", "name": "work",
      "startTimeUnixNano": "1700000000000000001", "endTimeUnixNano": 1700000000000000003, "status": {"code": 2},
      "attributes": [{"key": "n", "value": {"intValue": "7"}}, {"key": "l", "value": {"arrayValue": {"values": [{"boolValue": true}, {"stringValue": "x"}]}}}]}]}]}]})");
  EXPECT_THAT(turn.reply(), testing::MatchesRegex("200 400 400 400 (413|502) "));
  ASSERT_EQ(turn.spans.size(), 1U);
  const Span& span = turn.spans[0];
  EXPECT_TRUE(span.trace_id == "ab" && span.name == "work" && span.failed &&
              span.end - span.start == 2ns);
  EXPECT_EQ(span.attributes, (Env{{"n", "7"}, {"l", "true, x"}}));
}

TEST_F(Conversations, AnAttemptIsRecordedAndReadBack) {
  write("sandbox/workspace/old", "old\n");
  const Experiment experiment = read(R"(
model = "m"
[agent]
kind = "command"
run = "git init -q; rm old; cat > new; echo elsewhere > /tmp/x; printf 'bad \\377'"
post_setup = ["touch by-the-hook"]
)");
  const Attempt attempt = run_agent(experiment, "text\n");
  const Attempt saved = read_attempt(evals::folder_of(project(), attempt));
  EXPECT_EQ(evals::to_json(saved), evals::to_json(attempt));
  EXPECT_EQ(saved.verdict, Verdict::passed);
  EXPECT_EQ(saved.turns.at(0).reply(), "bad \uFFFD");
  EXPECT_EQ(Json::parse(saved.agent_setup())["agent"], "command");
  EXPECT_EQ(shell("cd sandbox/workspace; git apply; ls; cat new", saved.patch).out, "new\ntext\n");
  const Sandbox reopened = create_sandbox({.provider = local(), .from = saved.turns[0].snapshot});
  EXPECT_EQ(output_of(reopened, "cat new; find / -xdev -name 'agent-setup*' 2>/dev/null; :"),
            "text\n");

  const fs::path result = evals::folder_of(project(), attempt) / "result.json";
  write_host_file(result, Json::parse(read_host_file(result)).with({{"format", 99}}).dump());
  EXPECT_FAILS(unsupported, "newer sandfork", read_attempt(result.parent_path()));
}

TEST_F(Conversations, TheCommandsStatusTellsFailuresFromErrors) {
  const auto run = [&](const std::string& agent, const std::string& arguments = "Go") {
    read("[agent]\nkind = 'command'\n" + agent);
    const HostResult result =
        shell("sandfork agent --experiment x --json " + arguments, "from stdin");
    return std::to_string(result.status) + " " + Json::parse(result.out)["verdict"].text();
  };
  EXPECT_EQ(run("run = 'grep -q stdin'", "-"), "0 passed");
  EXPECT_EQ(run("run = 'false'"), "1 failed");
  EXPECT_EQ(run("run = 'true'\npost_setup = ['false']"), "2 errored");
  EXPECT_EQ(run("run = 'true'\npre_teardown = ['false']"), "2 errored");
  EXPECT_EQ(run("run = 'sleep 100'", "--timeout 100ms Go"), "1 failed");
  const Sandbox sandbox = create_sandbox({.provider = local()});
  EXPECT_EQ(run("run = 'touch here'", "--in " + sandbox.id() + " Go"), "0 passed");
  EXPECT_TRUE(sandbox.files().exists("here"));

  EXPECT_EQ(run("run = 'true'", "--in nowhere Go"), "2 ");

  const HostResult keyless = shell(
      "unset CODEX_API_KEY OPENAI_API_KEY; CODEX_HOME=$PWD SANDFORK_HOME=$PWD/home sandfork "
      "agent codex Go");
  EXPECT_EQ(keyless.status, 2);
  EXPECT_EQ(keyless.err,
            "sandfork: codex needs a key: export CODEX_API_KEY, or use a script in place of the "
            "model\n");
}

TEST_F(Conversations, CtrlCKeepsWhatTheAgentHadDone) {
  read("[agent]\nkind = 'command'\nrun = 'echo half > done; echo started; sleep 100'");
  const HostResult run = shell(
      "sandfork agent --experiment x Go > out & until grep -q started out; do sleep 0.01; done; "
      "kill -TERM $!; wait $! || true;"
      "sandfork run --from $(tail -1 out) -- cat done");
  EXPECT_EQ(run.out, "half\n") << run.err;
}

}  // namespace
}  // namespace sandfork::test
