// When and how a turn of the real claude-code, codex and bub ends, under deny-all and with a
// script.
#include "agents/core/turn_ending.hpp"
#include "agents/real_program.hpp"

namespace sandfork::test {
namespace {

class Endings : public RealProgram {
 protected:
  /// A reply that starts a command in the background, in this agent's own way.
  static std::string in_background(const std::string& command) {
    return "[[reply]]\n" +
           by_agent("tool = 'Bash'\ninput.run_in_background = true\ninput.command = ",
                    "tool = 'exec_command'\ninput.yield_time_ms = 250\ninput.cmd = ",
                    "tool = 'bash'\ninput.background = true\ninput.command = ") +
           Json(command).dump() + "\n";
  }

  ConversationOptions with_model(const std::string& script) const {
    ConversationOptions options = scripted(script);
    options.model.name = is("claude-code") ? "claude-sonnet-4-6" : "gpt-5.5";
    return options;
  }
};
INSTANTIATE_TEST_SUITE_P(Real, Endings, all_programs(), program_name);

constexpr const char* kUsage = "usage = { input_tokens = 1000, output_tokens = 500 }\n";

/// The expected usage of a number of replies with `kUsage`. claude-code's model costs $3 and $15
/// for a million tokens.
void expect_usage(const TokenUsage& usage, std::uint64_t replies, bool has_cost) {
  EXPECT_EQ(usage, (TokenUsage{1000 * replies, 500 * replies, 0, 0, 0, replies, usage.cost_usd}));
  EXPECT_NEAR(usage.cost_usd.value_or(-1), has_cost ? 0.0105 * static_cast<double>(replies) : -1,
              1e-9);
}

TEST_P(Endings, WhatTheModelsApiSaysDecidesTheEnding) {
  const Agent subject = agent();
  const Sandbox& sandbox = install(subject);
  const std::string too_long =
      by_agent("say = 'prompt is too long: 300000 tokens > 200000 maximum'",
               "say = 'Your input exceeds the context window of this model.'",
               "say = 'Your input exceeds the context window of this model.'");
  std::vector<std::pair<std::string, Ending>> cases{
      {"stop_reason = 'refusal'", Ending::refusal},
      {"stop_reason = 'max_tokens'\nsay = 'And then'", Ending::output},
      {"status = 400\n" + too_long, Ending::context},
      {"status = 400\nsay = 'no such model'", Ending::fault},
      {"status = 529\ncode = 'server_is_overloaded'\nretry_after = '1s'", Ending::outage}};
  if (!is("claude-code"))
    cases.emplace_back("code = 'context_length_exceeded'\n" + too_long, Ending::context);
  if (is("codex")) cases[4].first = "status = 429\ncode = 'rate_limit_exceeded'";
  for (const auto& [reply, ending] : cases) {
    const Turn turn = subject.start(sandbox, with_model("[[reply]]\n" + reply)).send("Go");
    EXPECT_EQ(to_string(turn.ended_by), to_string(ending)) << reply << "\n" << turn.error();
    EXPECT_EQ(turn.retry_after.has_value(), ending == Ending::outage && !is("codex")) << reply;
    EXPECT_THAT(turn.error(), HasSubstr(ending == Ending::fault ? "no such model" : ""));
  }
}

TEST_P(Endings, ATurnThatIsCutOffHasItsTrueUsage) {
  const Agent subject = agent();
  const Sandbox& sandbox = install(subject);
  Conversation conversation =
      subject.start(sandbox, with_model("[[reply]]\nrun = 'true'\n"s + kUsage +
                                        "[[reply]]\nprompt = 'wait'\nrun = 'sleep 9'\n" + kUsage +
                                        "[[reply]]\nrun = 'sleep 0.5; kill -9 $PPID'\n" + kUsage));
  const std::stop_source stop;
  int calls = 0;
  const auto on_event = [&](const Event& event) {
    if (event.type != Event::Type::operation_started || ++calls != 2) return;
    // claude-code saves its session a moment later, and the next turn needs that.
    if (is("claude-code")) {
      EXPECT_TRUE(
          eventually([&] { return sandbox.run("grep -rq tool_use ~/.claude/projects").ok(); }));
    }
    stop.request_stop();
  };
  const Turn stopped = conversation.send("wait", {.stop = stop.get_token(), .on_event = on_event});
  EXPECT_EQ(stopped.ended_by, Ending::interrupted) << stopped.error();
  expect_usage(stopped.usage, 2, is("claude-code"));

  const Turn crashed = conversation.send("crash");
  EXPECT_EQ(crashed.ended_by, Ending::crash) << crashed.error();
  EXPECT_THAT(crashed.err + crashed.error(), Not(HasSubstr("[0m")));
  expect_usage(crashed.usage, 2, is("claude-code"));
}

TEST_P(Endings, AMissingProgramIsTheAgentsFaultOnlyAfterItHasWorked) {
  const Agent subject = agent();
  const Sandbox& sandbox = install(subject);
  const ConversationOptions options = with_model("[[reply]]\nsay = 'Done.'");
  Conversation conversation = subject.start(sandbox, options);
  EXPECT_EQ(conversation.send("Go").status, TurnStatus::completed);
  sandbox.files().remove("/opt/sandfork/" + GetParam() + "/program", {.recursive = true});
  const Turn later = conversation.send("Again");
  EXPECT_EQ(later.status, TurnStatus::failed) << later.error();
  EXPECT_THAT(later.err, HasSubstr("/opt/sandfork/"));
  EXPECT_EQ(subject.start(sandbox, options).send("Go").ended_by, Ending::fault);
}

TEST_P(Endings, ASubagentIsWaitedForAndCounted) {
  const Agent subject = agent();
  const Sandbox& sandbox = install(subject);
  const std::string start = by_agent(
      "tool = 'Agent'\ninput = { description = 'Help', prompt = 'Write it' }\n",
      "tool = 'collaboration/spawn_agent'\ninput = { task_name = 'help', message = 'Write it' }\n",
      "tool = 'subagent'\ninput.prompt = 'Write it'\n");
  ConversationOptions options =
      with_model("[[reply]]\n" + start + kUsage + "[[reply]]\nsay = 'Done.'\ntimes = 2\n" + kUsage +
                 "[[reply]]\nsubagent = true\ndelay = '1s'\nrun = 'echo late > made'\n" + kUsage +
                 "[[reply]]\nsubagent = true\nsay = 'Written.'\n" + kUsage);
  if (is("codex")) options.model.name.clear();
  const Turn turn = subject.start(sandbox, options).send("Go");
  EXPECT_EQ(turn.status, TurnStatus::completed) << turn.error();
  EXPECT_EQ(output_of(sandbox, "cat made"), "late\n");
  EXPECT_THAT(outline(turn), Contains(testing::StartsWith("operation.started agent_task")));
  // claude-code speaks again once it has heard from the subagent.
  expect_usage(turn.usage, is("claude-code") ? 5 : 4, is("claude-code"));
}

TEST_P(Endings, ABackgroundCommandMayFinishWithinItsGracePeriod) {
  const Agent subject = agent();
  const Sandbox& sandbox = install(subject);
  const Turn turn =
      subject
          .start(sandbox, with_model(in_background("sleep 1.5; echo built > made") +
                                     "[[reply]]\nsay = 'Started.'\n[[reply]]\nsay = 'It ended.'"))
          .send("Go");
  EXPECT_EQ(output_of(sandbox, "cat made"), "built\n");
  EXPECT_THAT(turn.reply(), testing::EndsWith(is("claude-code") ? "It ended." : "Started."))
      << turn.error();
}

TEST_P(Endings, AServerOutlivesItsTurnAndTheConversation) {
  const Agent subject = agent("background_grace = '100ms'");
  const Sandbox& sandbox = install(subject);
  // The server logs each request, which would kill it if nobody read its output.
  const std::string ask =
      "curl -sf --retry 20 --retry-delay 1 --retry-connrefused 127.0.0.1:8000/page";
  sandbox.files().write("page", "served");
  Conversation conversation = subject.start(
      sandbox, with_model(in_background("exec python3 -m http.server -b 127.0.0.1 8000") +
                          "prompt = 'first'\n[[reply]]\nprompt = 'first'\nsay = 'It is up.'\n"
                          "[[reply]]\nwhen = 'It is up.'\nrun = '" +
                          ask + "'\n" + kUsage + "[[reply]]\nwhen = 'served'\nsay = 'Still up.'\n" +
                          kUsage));
  const Turn first = conversation.send("The first");
  EXPECT_EQ(first.reply(), "It is up.") << first.error();
  ASSERT_EQ(output_of(sandbox, ask), "served");
  const Turn second = conversation.send("And now?");
  EXPECT_EQ(second.reply(), "Still up.") << second.error();
  expect_usage(second.usage, 2, is("claude-code"));
  conversation.close();
  EXPECT_EQ(output_of(sandbox, ask), "served");
}

TEST(ApiFailures, TheVendorsMessagesHaveTheirEndings) {
  using enum Ending;
  for (const auto& [status, text, ending] :
       std::initializer_list<std::tuple<int, const char*, Ending>>{
           {429, "Request too large: limit of 30000 tokens per min for this context length",
            outage},
           {429, R"({"error": {"code": "insufficient_quota"}})", fault},
           {400, "Your credit balance is too low to access the Anthropic API.", fault},
           {500, "litellm.ContextWindowExceededError: maximum context length is 8192", context},
           {413, "request_too_large", context},
           {400, "Output blocked by content filtering policy", refusal},
           {400, R"({"code": "content_filter"})", refusal},
           {404, "model: claude-9", fault},
           {0, "Incomplete response returned, reason: max_output_tokens", output},
           {0,
            "stream disconnected before completion: Incomplete response returned, reason: "
            "content_filter",
            refusal},
           {0, "stream disconnected before completion: error sending request", outage},
           {0, "exceeded retry limit, last status: 429 Too Many Requests", outage},
           {0, "unexpected status 401 Unauthorized: the connection was refused", fault},
           {0, R"(529 {"type": "error"})", outage},
           {0, "Connection error.", outage},
           {0, "something new", fault}})
    EXPECT_EQ(to_string(agents::ending_of_api_failure(status, text)), to_string(ending)) << text;
}

TEST(Converters, EachSaysWhatEndedItsTurn) {
  const auto end_of = [](std::unique_ptr<FrameConverter> converter,
                         std::vector<std::string> frames) {
    std::size_t next = 0;
    const Turn turn = drive_frame_stream(*converter, [&]() -> std::optional<JsonText> {
      return next < frames.size() ? std::optional(frames[next++]) : std::nullopt;
    });
    return std::string(to_string(turn.status)) + " " + std::string(to_string(turn.ended_by));
  };
  EXPECT_EQ(end_of(claude_sdk_converter(),
                   {R"({"type": "result", "is_error": true, "stop_reason": "refusal"})"}),
            "failed refusal");
  EXPECT_EQ(end_of(claude_sdk_converter(), {R"({"type": "result", "subtype": "error_max_turns"})"}),
            "failed gave_up");
  // The first result comes while a subagent is at work.
  EXPECT_EQ(
      end_of(
          claude_sdk_converter(),
          {R"({"type": "system", "subtype": "background_tasks_changed", "tasks": [{"task_type": "local_agent"}]})",
           R"({"type": "result", "subtype": "success"})",
           R"({"type": "system", "subtype": "background_tasks_changed", "tasks": []})",
           R"({"type": "result", "is_error": true, "api_error_status": 529})"}),
      "errored outage");
  EXPECT_EQ(
      end_of(
          codex_sdk_converter(),
          {R"({"type": "turn.failed", "error": {"message": "Codex ran out of room in the model's context window."}})"}),
      "failed context");
  EXPECT_EQ(
      end_of(
          pi_agent_converter(),
          {R"({"type": "message_end", "message": {"role": "assistant", "stopReason": "length"}})",
           R"({"type": "agent_end"})"}),
      "failed output");
  EXPECT_EQ(end_of(pi_agent_converter(), {}), "failed crash");
}

}  // namespace
}  // namespace sandfork::test
