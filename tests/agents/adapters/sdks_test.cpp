// Tests agents that need no sandbox against the real SDKs from npm. The SDKs themselves run in a
// sandbox, which provides Node.js.
#include "agents/agent_project.hpp"
#include "base/http/server.hpp"
#include "base/text/strings.hpp"

namespace sandfork::test {
namespace {

/// A model that calls the tool which the prompt names, and then tells what it was given. The prompt
/// may also be a finish reason, or an error to throw. `version` and `ai` are defined before this.
constexpr const char* kAiSetUp = R"js(
const { convertToModelMessages, generateText, simulateReadableStream, stepCountIs, streamText, tool } = ai;
const { MockLanguageModelV3 } = await import(`ai${version}/test`);
import { z } from "zod";
globalThis.AI_SDK_LOG_WARNINGS = false;
const usage = { inputTokens: { total: 10, noCache: 6, cacheRead: 4 }, outputTokens: { total: 2 } };
const answer = ({ prompt }, name) => {
  const last = prompt.at(-1);
  if (last.role !== "user") return { type: "text", text: `${name} saw ${prompt.length} messages and ${last.content[0].output.type}` };
  const [verb, rest] = last.content[0].text.split(": ");
  if (verb === "Fail") throw new Error(rest);
  if (verb === "Finish") return { type: "text", text: "half", reason: rest };
  const input = verb === "Garble" ? '{"amount":"much"}' : '{"amount":5}';
  return { type: "tool-call", toolCallId: `call-${prompt.length}`, toolName: rest ?? "pay", input };
};
const finishReason = (part) => ({ unified: part.reason ?? (part.type === "text" ? "stop" : "tool-calls") });
const define = (more) => tool({ inputSchema: z.object({ amount: z.number() }), execute: async () => ({ paid: true }), ...more });
const settings = (name) => ({
  stopWhen: stepCountIs(5),
  tools: {
    pay: define({ needsApproval: true }), allowed: define(), denied: define(), asked: define(),
    broken: define({ execute() { throw new Error("no funds"); } }),
    slow: define({ async *execute() { yield "begun"; yield "done"; } }),
  },
  ...(version >= 7 && { toolApproval: { allowed: "approved", denied: { type: "denied", reason: "too much" }, asked: "user-approval" } }),
  model: new MockLanguageModelV3({
    doGenerate: async (call) => ({ content: [answer(call, name)], finishReason: finishReason(answer(call)), usage, warnings: [] }),
    doStream: async (call) => {
      const part = answer(call, name);
      const pieces = part.type !== "text" ? [part] : [{ type: "text-start", id: "t" },
        ...part.text.split(/(?= )/).map((delta) => ({ type: "text-delta", id: "t", delta })), { type: "text-end", id: "t" }];
      const chunks = [...pieces, { type: "finish", finishReason: finishReason(part), usage }];
      return { stream: simulateReadableStream({ chunks, initialDelayInMs: null, chunkDelayInMs: null }) };
    },
  }),
});
)js";

/// Seeded streams with every type of chunk that the version has. `before` is the message that the
/// stream carries on with, if there is one.
constexpr const char* kRandomChunks = R"js(
function randomChunks(seed, before) {
  const below = (n) => (seed = (Math.imul(seed, 1103515245) + 12345) >>> 0, (seed >>> 8) % n);
  const pick = (...items) => items[below(items.length)];
  const maybe = (members) => Object.fromEntries(Object.entries(members).filter(() => below(2)));
  const v7 = (members) => (version >= 7 ? maybe(members) : {});
  const value = () => pick(null, 1, "é\n", [], { a: { b: below(3) } }, { a: { c: null } });
  const providerMetadata = () => ({ p: { n: below(9) } });
  const details = () => maybe({ providerExecuted: !below(2), providerMetadata: providerMetadata(), toolMetadata: { m: below(9) } });
  const metadata = () => maybe({ messageMetadata: { [pick("x", "y")]: value() } });
  const chunks = [];
  const put = (type, members) => chunks.push({ type, ...members });
  let calls = (before?.parts ?? []).filter((part) => part.toolCallId).map((part) => part.toolCallId);
  let open = [], callsBeforeStep = 0, approvals = 0;
  const text = () => {
    const [kind, id] = [pick("text", "reasoning"), `${chunks.length}`];
    put(`${kind}-start`, { id, ...maybe({ providerMetadata: providerMetadata() }) });
    open.push([kind, id]);
  };
  const call = () => {
    const head = { toolName: pick("a", "b"), ...pick({ toolCallId: "again" }, { toolCallId: `${seed}`, ...maybe({ dynamic: true }) }) };
    calls.push(head.toolCallId);
    if (below(2)) {
      put("tool-input-start", { ...head, ...details(), ...maybe({ title: "T", inputEncoding: pick("json", "text") }) });
      for (const inputTextDelta of pick([], ['{"a"', ":1}"])) put("tool-input-delta", { toolCallId: head.toolCallId, inputTextDelta });
      if (!below(4)) return;
    }
    if (!below(5)) return put("tool-input-error", { ...head, ...details(), input: "{", errorText: "invalid" });
    put("tool-input-available", { ...head, ...details(), ...maybe({ title: "U" }), input: value() });
    if (below(3)) return;
    const approvalId = `${seed}-${approvals++}`;
    put("tool-approval-request", { approvalId, toolCallId: head.toolCallId,
      ...maybe({ signature: "s", approvalDescriptor: value(), inputSchemaInput: value() }), ...v7({ reason: "why", isAutomatic: !below(2) }) });
    if (version >= 7 && below(2))
      put("tool-approval-response", { approvalId, approved: !below(2), ...maybe({ reason: "so", providerExecuted: true, providerMetadata: providerMetadata() }) });
  };
  const moves = [text, text, call, call, call,
    () => open.forEach(([kind, id]) => put(`${kind}-delta`, { id, delta: pick("a", " é"), ...maybe({ providerMetadata: providerMetadata() }) })),
    () => open.splice(0, 1).forEach(([kind, id]) => put(`${kind}-end`, { id, ...(kind === "text" && v7({ citations: [] })) })),
    () => calls.length && put("tool-output-available", { toolCallId: pick(...calls), output: value(), ...details(), ...maybe({ preliminary: !below(2) }) }),
    () => calls.length && put("tool-output-error", { toolCallId: pick(...calls), errorText: "failed", ...details() }),
    () => calls.length && put("tool-output-denied", { toolCallId: pick(...calls) }),
    () => put(pick("data-a", "data-b"), { data: value(), ...maybe({ id: pick("1", "2"), transient: !below(2) }) }),
    () => put("file", { url: "data:,", mediaType: "a/b", ...maybe({ providerMetadata: providerMetadata() }), ...v7({ filename: "f" }) }),
    () => put("source-url", { sourceId: "s", url: "u", ...maybe({ title: "t", providerMetadata: providerMetadata() }) }),
    () => put("source-document", { sourceId: "s", mediaType: "a/b", title: "t", ...maybe({ filename: "f" }) }),
    () => put("message-metadata", { messageMetadata: { x: value() } }),
    () => (put("start-step"), (callsBeforeStep = calls.length)),
    () => {
      const running = calls.slice(-2).map((toolCallId) => ({ type: "tool-result", toolCallId, toolName: "a", output: { type: "text", value: "" } }));
      put("finish-step", v7({ runningToolResults: running, lateToolCallIds: calls.slice(0, 1) }));
      if (version < 7) open = [];
    },
    ...(version < 7 ? [] : [
      () => (put("reset-step"), (open = []), (calls = calls.slice(0, callsBeforeStep))),
      () => put("custom", { kind: "a.b", ...maybe({ providerMetadata: providerMetadata() }) }),
      () => put("reasoning-file", { url: "data:,", mediaType: "a/b" }),
      () => put("steering-message", { id: "s", parts: [{ type: "text", text: "Hurry" }] })]),
  ];
  put("start", { ...maybe({ messageId: pick("same", `${seed}`) }), ...metadata() });
  if (!before && !below(8)) (text(), put("start", { messageId: `second ${seed}` }));
  for (let count = below(30); count > 0; count--) pick(...moves)();
  put("finish", metadata());
  return chunks;
}
)js";

/// A back end that takes the SDK's own client through the same chat as ours, with the same streams.
/// It answers 400 unless both send the same request. A prompt that is a number is the seed of
/// random streams.
constexpr const char* kComparingServer = R"js(
import assert from "node:assert";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
const chats = new Map();
function newChat(id) {
  const state = { status: "ready", messages: [], snapshot: structuredClone,
    pushMessage: (message) => (state.messages = [...state.messages, structuredClone(message)]),
    replaceMessage: (index, message) => (state.messages = state.messages.with(index, structuredClone(message))) };
  let count = 0;
  const transport = new ai.DefaultChatTransport({ fetch: (url, { body }) => chat.fetch(JSON.parse(body)) });
  const chat = new (class extends ai.AbstractChat {})({ id, state, transport, generateId: () => `msg${count++}` });
  return chats.set(id, chat).get(id);
}
// Ids are random. For an invalid call we send version 7's form, which version 6 accepts too.
const plain = (body) => JSON.parse(JSON.stringify(body, (key, value) => {
  if (version < 7 && [value?.input, value?.rawInput].includes("{")) return { ...value, input: undefined, rawInput: undefined };
  if (version < 7 && value?.rawInput?.amount) return { ...value, input: value.rawInput, rawInput: undefined };
  return /^(id|messageId)$/.test(key) && /^msg/.test(value) ? "random" : value;
}));
async function streamFor({ messages, messageId, options }) {
  const prompt = messages.findLast((message) => message.role === "user").parts[0].text;
  if (/^\d/.test(prompt)) {
    const before = messages.find((message) => message.id === messageId);
    const chunks = randomChunks(prompt * 1000 + (before ? JSON.stringify(before.parts).length : 0), before);
    return [...chunks.map((chunk) => JSON.stringify(chunk)), "[DONE]"].map((data) => `data: ${data}\n\n`).join("");
  }
  await ai.validateUIMessages({ messages, tools: settings().tools });
  return streamText({ ...settings(options?.model ?? "m"), messages: await convertToModelMessages(messages), onError() {} })
    .toUIMessageStreamResponse({ originalMessages: messages, generateMessageId: ai.generateId, onError: (error) => error.message ?? error }).text();
}
createServer(async (request, response) => {
  if (request.headers["x-team"] !== "red") return response.writeHead(403).end("who?");
  const ours = await json(request);
  const chat = chats.get(ours.id) ?? newChat(ours.id);
  let stream, problem;
  chat.fetch = async (theirs) => {
    try {
      assert.deepStrictEqual(plain(ours), plain(theirs));
      return new Response((stream = await streamFor(ours)));
    } catch (error) {
      throw (problem = error);
    }
  };
  const options = { body: { options: ours.options } };
  if (ours.messageId) {
    const waiting = chat.messages.flatMap((message) => message.parts).filter((part) => part.state === "approval-requested");
    const answered = ours.messages.flatMap((message) => message.parts);
    for (const { approval: { id } } of waiting)
      await chat.addToolApprovalResponse({ id, approved: answered.findLast((part) => part.approval?.id === id)?.approval.approved });
    await chat.sendMessage(undefined, options);
  } else {
    await chat.sendMessage({ text: ours.messages.at(-1).parts[0].text }, options);
  }
  if (/^\d/.test(ours.messages[0].parts[0].text)) problem ??= chat.error;
  if (problem) console.error(problem.message);
  response.writeHead(problem ? 400 : 200).end(problem?.message ?? stream);
}).listen(3000, () => console.log("ready"));
)js";

class Sdks : public AgentProject {
 protected:
  EnvironmentOptions with_packages() const {
    EnvironmentOptions options = settings();
    options.project.clear();
    options.prepare = {
        "npm install --omit=optional --ignore-scripts --no-audit zod@4 "
        "ai6@npm:ai@6.0.347 ai7@npm:ai@7.1.21 "
        "@anthropic-ai/claude-agent-sdk@0.3.358 "
        "@openai/codex-sdk@0.169.0 @mariozechner/pi-agent-core@0.73.1"};
    return options;
  }

  /// Runs a module that prints a line for each frame, and returns the lines.
  std::vector<std::string> frames_of(const Agent& installed, const std::string& source,
                                     const std::string& script = "[[reply]]\nsay = 'x'") {
    const Sandbox& sandbox = install(installed, with_packages());
    sandbox.files().write("main.mjs", source);
    const Agent node = command_agent({"node main.mjs"});
    node.install(sandbox);
    const Turn turn = node.start(sandbox, scripted(script)).send("Go");
    EXPECT_EQ(turn.status, TurnStatus::completed) << turn.error();
    const std::string text = turn.reply();
    const auto lines = split(text, '\n');
    return {lines.begin(), lines.end()};
  }

  /// Converts turns until the frames run out, which the last turn reports as an error.
  static std::vector<Turn> drive(FrameConverter& converter,
                                 const std::vector<std::string>& frames) {
    std::vector<Turn> turns;
    for (auto next = frames.begin();
         turns.empty() || !turns.back().error().starts_with("the stream broke off");)
      turns.push_back(drive_frame_stream(
          converter, [&] { return next == frames.end() ? std::nullopt : std::optional(*next++); }));
    turns.pop_back();
    return turns;
  }

  static void expect_two_turns(const std::vector<Turn>& turns, const std::string& tool) {
    ASSERT_EQ(turns.size(), 2U);
    for (const Turn& turn : turns) {
      EXPECT_THAT(outline(turn), ElementsAre("operation.started shell " + tool,
                                             "operation.finished completed", "message Done."));
      EXPECT_EQ(turn.usage.input_tokens, 300U);
    }
  }

  const std::string one_command =
      "[[reply]]\nrun = 'echo hi'\nusage.input_tokens = 100\n[[reply]]\nsay = "
      "'Done.'\nusage.input_tokens = 200\n";
};

/// For each major version of the AI SDK.
// NOLINTNEXTLINE(misc-multiple-inheritance): GoogleTest asks for it.
class AiSdk : public Sdks, public testing::WithParamInterface<int> {
 protected:
  static std::string set_up() {
    const std::string version = std::to_string(GetParam());
    return "import * as ai from 'ai" + version + "'; const version = " + version + ";" + kAiSetUp;
  }

  /// Returns the URL.
  std::string serve() {
    const Sandbox& sandbox = install(command_agent({"true"}), with_packages());
    sandbox.files().write("server.mjs", set_up() + kRandomChunks + kComparingServer);
    sandbox_ = &sandbox;
    EXPECT_EQ(
        sandbox.processes().start("node server.mjs 2>log").read({60s}).value_or(Output()).bytes,
        "ready\n")
        << log();
    return sandbox.ports().expose(3000).url + "/api/chat";
  }

  Agent served_agent() { return ui_message_stream_agent({serve(), {{"X-Team", "red"}}}); }
  std::string log() const { return sandbox_->files().read("log"); }

 private:
  const Sandbox* sandbox_ = nullptr;
};
INSTANTIATE_TEST_SUITE_P(Real, AiSdk, testing::Values(6, 7), testing::PrintToStringParamName());

TEST_P(AiSdk, AUseChatEndpointKeepsItsHistoryAndAsksForApproval) {
  const std::string table = "[agent]\nkind = 'ui-message-stream'\nurl = '" + serve() +
                            "'\nbody.options.model = '${model}'\n";
  write("experiments/x.toml", "model = 'small'\n" + table + "headers.X-Team = 'red'");
  write(
      "evals/pay/eval.toml",
      "[[turn]]\nprompt = 'Pay'\nanswers = ['approve']\n[[turn]]\nprompt = 'Pay again'\napprove = "
      "false\n[[check]]\ncalled_tool = 'pay'\ncount = 2");
  const sandfork::Run run = run_evals({settings()});
  const Attempt attempt = Runs(settings()).attempt(run.attempts.at(0));
  ASSERT_EQ(attempt.verdict, Verdict::passed) << attempt.reason << log();
  ASSERT_EQ(attempt.turns.size(), 4U);
  EXPECT_THAT(outline(attempt.turns[0]),
              ElementsAre("message Pay", "operation.started unknown pay", "input.requested pay"));
  EXPECT_THAT(outline(attempt.turns[1]),
              ElementsAre("message approve", "operation.finished completed",
                          "message small saw 3 messages and json"));
  EXPECT_THAT(outline(attempt.turns[3]), ElementsAre("message deny", "operation.finished rejected",
                                                     HasSubstr("small saw 7 messages")));
  EXPECT_THAT(read(table).agent.start().send("Pay").error(),
              HasSubstr("the server answered 403: 'who?'"));
}

TEST_P(AiSdk, EachWayThatACallEndsLeavesAHistoryThatTheServerAccepts) {
  std::vector<std::array<std::string, 3>> calls{{"Call: slow", "completed", "done"},
                                                {"Call: broken", "failed", "no funds"},
                                                {"Garble: slow", "failed", "Invalid input"},
                                                {"Call: unknown", "failed", "unavailable tool"},
                                                {"Call: allowed", "completed", "paid"}};
  if (GetParam() >= 7) calls.push_back({"Call: denied", "rejected", "too much"});
  Conversation conversation = served_agent().start();
  for (const auto& [prompt, outcome, output] : calls) {
    const Turn turn = conversation.send(prompt);
    EXPECT_THAT(outline(turn), ElementsAre("message " + prompt, HasSubstr("operation.started"),
                                           "operation.finished " + outcome, HasSubstr("m saw")))
        << log();
    EXPECT_THAT(texts(turn, Event::Type::operation_finished), HasSubstr(output));
  }
  const Turn asked = conversation.send(GetParam() >= 7 ? "Call: asked" : "Pay");
  ASSERT_EQ(asked.status, TurnStatus::waiting) << log();
  EXPECT_THAT(conversation.respond({{asked.events.back().id, kApprove}}).reply(),
              HasSubstr("json"));

  for (const auto& [prompt, ending] : std::vector<std::pair<std::string, Ending>>{
           {"Finish: content-filter", Ending::refusal},
           {"Finish: length", Ending::output},
           {"Finish: error", Ending::outage},
           {"Fail: Overloaded", Ending::outage},
           {"Fail: Your input exceeds the context window of this model", Ending::context},
           {"Fail: invalid x-api-key", Ending::fault},
           {"Finish: stop", Ending::none}}) {
    const Turn turn = conversation.send(prompt);
    EXPECT_EQ(turn.ended_by, ending) << prompt << ": " << turn.error();
    EXPECT_EQ(prompt.starts_with("Fail") ? turn.error() : turn.reply(),
              prompt.starts_with("Fail") ? prompt.substr(6) : "half");
  }
  EXPECT_EQ(log(), "");
}

TEST_P(AiSdk, TheHistoryIsThatOfTheSdksOwnClientForRandomStreams) {
  const Agent agent = served_agent();
  for (int seed = 1; seed <= count_from_environment("SANDFORK_TEST_CHATS", 40); ++seed) {
    Conversation conversation = agent.start();
    Turn turn;
    for (int number = 0; number < 4; ++number) {
      std::vector<Answer> answers;
      for (const Event& event : turn.events) {
        if (event.type == Event::Type::input_requested)
          answers.push_back({event.id, (seed + number) % 2 == 0 ? kApprove : kDeny});
      }
      turn = answers.empty() ? conversation.send(std::to_string((seed * 4) + number))
                             : conversation.respond(answers);
      ASSERT_EQ(turn.ended_by, Ending::none) << seed << ": " << turn.error() << "\n" << log();
    }
  }
}

TEST_F(Sdks, AStreamThatBreaksOffOrNeverEndsEndsTheTurn) {
  const Sandbox& sandbox = install(command_agent({"true"}));
  sandbox.files().write("bad.mjs", R"js(
import { createServer } from "node:http";
createServer((request, response) => {
  const piece = `data: {"type": "text-delta", "id": "t", "delta": "${request.url === "/flood" ? "x".repeat(60000) : "half"}"}\n\n`;
  const more = () => response.write(piece, (error) => !error && request.url === "/flood" && more());
  response.write('data: {"type": "text-start", "id": "t"}\n\n');
  if (request.url === "/cut") response.end(piece + 'data: {"ty');
  else if (request.url === "/lost") response.write(piece, () => response.destroy());
  else more();
}).listen(3001, () => console.log("ready"));
)js");
  ASSERT_TRUE(sandbox.processes().start("node bad.mjs").read({60s}));
  const auto send = [&](const std::string& path, Timeout timeout) {
    return ui_message_stream_agent({sandbox.ports().expose(3001).url + path})
        .start()
        .send("Go", {timeout});
  };
  for (const std::string path : {"/cut", "/lost"}) {
    const Turn turn = send(path, {});
    EXPECT_THAT(outline(turn), ElementsAre("message Go", "message half", HasSubstr("cannot talk")));
    EXPECT_EQ(turn.ended_by, Ending::outage) << path;
  }
  EXPECT_EQ(send("/endless", 300ms).ended_by, Ending::time);
  EXPECT_EQ(send("/flood", {}).ended_by, Ending::output);
}

Turn answered(int status, const std::string& body) {
  const http::LoopbackServer server([&](const http::RequestHead&, const std::string&) {
    return http::Response{status, "text/event-stream", body};
  });
  return ui_message_stream_agent(
             {server.url() + "/chat?key=query-secret", {{"Authorization", "Bearer header-secret"}}})
      .start()
      .send("Go");
}

/// From a JSON array of chunks.
Turn streamed(const std::string& chunks) {
  std::string body;
  for (const Json& chunk : Json::parse(chunks).items()) body += "data: " + chunk.dump() + "\n\n";
  return answered(200, body + "data: [DONE]\n\n");
}

TEST(UiMessageStream, AStepThatIsResetLeavesNoEvents) {
  const Turn turn = streamed(R"([{"type": "start-step"},
    {"type": "text-start", "id": "t"}, {"type": "text-delta", "id": "t", "delta": "Wait."},
    {"type": "tool-input-available", "toolCallId": "1", "toolName": "kept", "input": {}},
    {"type": "text-end", "id": "t"}, {"type": "finish-step"}, {"type": "start-step"},
    {"type": "tool-output-available", "toolCallId": "1", "output": "late"},
    {"type": "text-start", "id": "t"}, {"type": "text-delta", "id": "t", "delta": "41"},
    {"type": "text-end", "id": "t"},
    {"type": "tool-input-available", "toolCallId": "2", "toolName": "dropped", "input": {}},
    {"type": "tool-approval-request", "toolCallId": "2", "approvalId": "a"},
    {"type": "reset-step"},
    {"type": "text-start", "id": "t"}, {"type": "text-delta", "id": "t", "delta": "42"},
    {"type": "text-end", "id": "t"}, {"type": "finish"}])");
  EXPECT_EQ(turn.status, TurnStatus::completed);
  EXPECT_EQ(turn.reply(), "42");
  EXPECT_THAT(outline(turn),
              ElementsAre("message Go", "message Wait.", "operation.started unknown kept",
                          "operation.finished completed", "message 42"));
}

TEST(UiMessageStream, ATurnSaysWhatEndedIt) {
  using enum Ending;
  for (const auto& [status, body, ending] : std::vector<std::tuple<int, std::string, Ending>>{
           {429, "limit for this API key", outage},
           {503, "", outage},
           {500, "prompt is too long: 210000 tokens", context},
           {413, "", context},
           {401, "", fault},
           {200, "<html>", fault},
           {200, "data: {\"type\":\"start\"}\n", outage},
           {200, "data: {\"type\":\"start\"}\ndata: {\n", crash},
           {200, "data: {\"type\":\"new\"}\r\n: ping\r\ndata: {\"type\":\"finish\"}", none}})
    EXPECT_EQ(answered(status, body).ended_by, ending) << status << " " << body;
  EXPECT_EQ(streamed(R"([{"type": "abort"}])").ended_by, gave_up);
  EXPECT_EQ(streamed(R"([{"type": "finish", "finishReason": "interrupted"}])").ended_by, outage);
  EXPECT_EQ(streamed(R"([{"type": "tool-output-denied", "toolCallId": "1"}])").ended_by, crash);
  EXPECT_EQ(streamed(R"([{"type": "text-delta", "id": "t", "delta": "x"}])").error(),
            "the server sent a 'text-delta' chunk for 't', which has not begun");
}

TEST(UiMessageStream, KeysStayOutOfErrorsAndAStreamOfAnotherKindIsOne) {
  const Turn refused = answered(200, R"(data: {"type":"error","errorText":"not header-secret"})"
                                     "\ndata: [DONE]\n");
  EXPECT_EQ(refused.error(), "not ***");
  EXPECT_THAT(refused.frames, Not(Contains(HasSubstr("secret"))));
  EXPECT_THAT(answered(404, "no /chat?key=query-secret").error(), HasSubstr("no /chat?key=***"));
  EXPECT_THAT(answered(200, "data: {\"choices\": []}\ndata: [DONE]\n").error(),
              HasSubstr("no chunk"));
  EXPECT_EQ(answered(200, R"(data: {"type":"start"})"
                          "\ndata: [DONE]\n"
                          R"(data: {"type":"error"})")
                .status,
            TurnStatus::completed);
}

TEST_P(AiSdk, ResultsOfGenerateTextAndStreamTextBecomeTurns) {
  const auto results = frames_of(command_agent({"true"}), set_up() + R"js(
const generate = async (messages) => {
  const result = await generateText({ ...settings("m"), messages });
  console.log(JSON.stringify(result));
  return result;
};
const stream = async (messages) => {
  const result = streamText({ ...settings("m"), messages });
  const [steps, totalUsage, response, responseMessages, content] =
    await Promise.all([result.steps, result.totalUsage, result.response, result.responseMessages, result.content]);
  console.log(JSON.stringify({ steps, totalUsage, response, responseMessages }));
  return { response, content };
};
for (const ask of [generate, stream]) {
  const messages = [{ role: "user", content: "Pay" }];
  const { response, content } = await ask(messages);
  const { approvalId } = content.at(-1);
  for (const approved of [true, false])
    await ask([...messages, ...response.messages, { role: "tool", content: [{ type: "tool-approval-response", approvalId, approved }] }]);
  for (const content of ["Call: allowed", "Call: denied", "Call: broken", "Finish: content-filter", "Finish: length"])
    await ask([{ role: "user", content }]);
}
)js");
  ASSERT_EQ(results.size(), 16U);
  std::size_t next = 0;
  Conversation conversation = define_agent("mine", [&](TurnContext& context) {
                                return context.report(turn_from_ai_sdk(results.at(next++)));
                              }).start();
  while (next < results.size()) {
    SCOPED_TRACE(next == 0 ? "generateText" : "streamText");
    const Turn first = conversation.send("Pay");
    ASSERT_EQ(first.status, TurnStatus::waiting);
    const Turn second = conversation.respond({{first.events.back().id, kApprove}});
    EXPECT_THAT(outline(second), ElementsAre("message approve", "operation.finished completed",
                                             "message m saw 3 messages and json"));
    EXPECT_EQ(second.usage, (TokenUsage{6, 2, 4, 0, 0, 1}));
    EXPECT_THAT(outline(conversation.send("Deny")),
                ElementsAre("message Deny", "operation.finished rejected", HasSubstr("denied")));
    for (const std::string outcome :
         {"completed", GetParam() >= 7 ? "rejected" : "completed", "failed"}) {
      const Turn turn = conversation.send("Go");
      EXPECT_THAT(outline(turn), ElementsAre("message Go", HasSubstr("operation.started"),
                                             "operation.finished " + outcome, HasSubstr("m saw")));
      EXPECT_EQ(turn.usage, (TokenUsage{12, 4, 8, 0, 0, 2}));
      EXPECT_EQ(texts(turn, Event::Type::operation_finished).find("no funds") != std::string::npos,
                outcome == "failed");
    }
    EXPECT_EQ(conversation.send("Go").ended_by, Ending::refusal);
    EXPECT_EQ(conversation.send("Go").ended_by, Ending::output);
  }
  EXPECT_THAT(
      outline(turn_from_ai_sdk(
          R"({"text": "Old.", "toolCalls": [{"toolName": "read", "args": {}}], "toolResults": [{"result": 1}]})")),
      ElementsAre("operation.started file_read read", "operation.finished completed",
                  "message Old."));
}

TEST_F(Sdks, FramesOfTheClaudeAgentSdkBecomeTurns) {
  expect_two_turns(drive(*claude_sdk_converter(), frames_of(claude_code_agent({project()}), R"js(
import { query } from "@anthropic-ai/claude-agent-sdk";
const options = { pathToClaudeCodeExecutable: "/opt/sandfork/claude-code/program/bin/claude", allowedTools: ["Bash"], env: { ...process.env, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" } };
for (const prompt of ["One", "Two"]) {
  for await (const frame of query({ prompt, options })) {
    console.log(JSON.stringify(frame));
    options.resume = frame.session_id;
  }
}
)js",
                                                            one_command + one_command)),
                   "Bash");
}

TEST_F(Sdks, FramesOfTheCodexSdkBecomeTurns) {
  expect_two_turns(drive(*codex_sdk_converter(), frames_of(codex_agent({project()}), R"js(
import { Codex } from "@openai/codex-sdk";
const config = { model_provider: "x", model_providers: { x: { name: "x", base_url: process.env.OPENAI_BASE_URL, env_key: "OPENAI_API_KEY" } }, analytics: { enabled: false }, features: { apps: false, plugins: false } };
const thread = new Codex({ codexPathOverride: "/opt/sandfork/codex/program/bin/codex", config })
  .startThread({ model: "unknown-and-warned-of", skipGitRepoCheck: true, sandboxMode: "danger-full-access" });
for (const prompt of ["One", "Two"]) {
  for await (const frame of (await thread.runStreamed(prompt)).events) console.log(JSON.stringify(frame));
}
)js",
                                                           one_command + one_command)),
                   "exec_command");
}

TEST_F(Sdks, FramesOfPiAgentCoreBecomeTurns) {
  std::vector<Turn> turns =
      drive(*pi_agent_converter(),
            frames_of(command_agent({"true"}), R"js(
import { Agent } from "@mariozechner/pi-agent-core";
import { getModel } from "@mariozechner/pi-ai";
const model = { ...getModel("anthropic", "claude-sonnet-4-20250514"), baseUrl: process.env.ANTHROPIC_BASE_URL };
const bash = { name: "bash", description: "", parameters: { type: "object" }, execute: async () => ({ content: [{ type: "text", text: "hi" }] }) };
const agent = new Agent({ initialState: { model, tools: [bash] } });
agent.subscribe((frame) => console.log(JSON.stringify(frame)));
for (const prompt of ["One", "Two", "Three"]) await agent.prompt(prompt);
)js",
                      one_command + one_command + "[[reply]]\nstatus = 400\nsay = 'refused'"));
  ASSERT_EQ(turns.size(), 3U);
  EXPECT_THAT(turns.back().error(), HasSubstr("refused"));
  turns.pop_back();
  expect_two_turns(turns, "bash");
}

}  // namespace
}  // namespace sandfork::test
