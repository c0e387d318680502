// Runs one turn of claude-code over its stream-json protocol, including questions and approvals.
#include <algorithm>

#include "agents/adapters/agent_process.hpp"
#include "agents/adapters/claude_code/claude_code.hpp"
#include "agents/core/event_json.hpp"
#include "agents/core/turn_ending.hpp"
#include "agents/install/extensions.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::agents {
namespace {

Json control_request(const std::string& subtype, const std::vector<Json::Member>& members = {}) {
  return Json::object({{"type", "control_request"},
                       {"request_id", subtype},
                       {"request", Json::object(members).with({{"subtype", subtype}})}});
}

Json usage_request() { return control_request("get_usage", {{"skip_behaviors", true}}); }

std::vector<std::string> command_for(const TurnContext& context, const ClaudeLaunch& launch,
                                     const std::string& session) {
  // The agent's questions, and the approvals that the user's settings require, arrive as permission
  // requests.
  std::vector<std::string> argv = launch.argv;
  argv.insert(argv.end(),
              {"--print", "--verbose", "--input-format=stream-json", "--output-format=stream-json",
               "--permission-prompt-tool=stdio", "--permission-mode=" + launch.permission_mode});
  for (const auto& [flag, value] : {std::pair("--model=", context.model),
                                    {"--effort=", context.reasoning_effort},
                                    {"--resume=", session}}) {
    if (!value.empty()) argv.push_back(flag + value);
  }
  return argv;
}

class ClaudeTurn {
 public:
  ClaudeTurn(TurnContext& context, const ClaudeLaunch& launch, std::vector<std::string> skills)
      : context_(&context),
        launch_(&launch),
        skills_(std::move(skills)),
        memory_(Json::parse(context.memory)),
        frames_(usage_from_json(memory_["totals"])),
        process_(context, "claude-code", command_for(context, launch, memory_["session"].text()),
                 launch.env) {}

  TurnStatus run() {
    try {
      request_.is_null() ? begin() : answer();
      while (const auto frame = next_frame()) {
        if ((*frame)["type"] == "control_request" && needs_the_user(*frame))
          return TurnStatus::waiting;
        watch(*frame);
        take(*frame);
      }
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) count_after_cancel();
      throw;
    }
    remember({"totals", to_json(frames_.totals())});
    // claude-code ends its background commands on a normal exit, so it is killed if it has any.
    frames_.background_tasks().empty() ? process_.finish() : process_.kill_program();
    context_->ended_by = frames_.ending();
    return status_after(frames_.ending());
  }

 private:
  /// Returns nothing when the turn is over.
  std::optional<Json> next_frame() {
    if (frames_.is_done()) return next_while_idle();
    if (auto frame = process_.next_before(std::exchange(recount_, {}))) return frame;
    process_.send(usage_request());
    return process_.next();
  }

  /// claude-code goes back to work when a background command ends. Each new one starts the grace
  /// period again.
  std::optional<Json> next_while_idle() {
    // A moment is enough for claude-code to save its session, or to report that it has resumed.
    constexpr auto kMoment = 500ms;
    const std::set<std::string>& tasks = frames_.background_tasks();
    if (tasks.empty() && !std::exchange(has_news_, false)) return std::nullopt;
    if (frames_.ending() == Ending::none && !std::ranges::includes(graced_, tasks)) {
      graced_.insert(tasks.begin(), tasks.end());
      grace_end_ = Clock::now() + launch_->background_grace;
    }
    // A command that has just ended may wake the agent, so allow longer for a busy machine.
    if (tasks.empty()) return process_.next_while_idle(Clock::now() + (10 * kMoment));
    return process_.next_while_idle(std::max(grace_end_, Clock::now() + kMoment));
  }

  void watch(const Json& frame) {
    if (frame["subtype"] == "init") check_start(frame);
    // Fail at once on a refused key. claude-code itself would retry ten times, for minutes.
    if (frame["subtype"] == "api_retry" &&
        (frame["error_status"] == 401 || frame["error_status"] == 403))
      fail(ErrorCode::authentication,
           "the model's API refused the key with " + frame["error_status"].display());
    // Ask for the usage after each message, since only claude-code knows its prices and a crash
    // would lose them. It may count a message just after its last frame, so ask again soon.
    if (frame["type"] == "assistant") {
      process_.send(usage_request());
      recount_ = deadline_after(200ms);
    }
  }

  void take(const Json& frame) {
    const bool was_done = frames_.is_done();
    frames_.add(frame, context_->emit);
    has_news_ = was_done && frames_.is_done();
    if (frame["response"]["request_id"] == "get_usage")
      frames_.note_usage(frame["response"]["response"]["session"]);
    context_->usage = frames_.usage();
  }

  void count_after_cancel() {
    process_.ask_after_cancel(usage_request().with({{"request_id", "last"}}),
                              [&](const Json& frame) {
                                if (frame["response"]["request_id"] != "last") return false;
                                frames_.note_usage(frame["response"]["response"]["session"]);
                                return true;
                              });
    context_->usage = frames_.usage();
  }

  void remember(const Json::Member& member) {
    memory_ = memory_.with({member});
    context_->memory = memory_.dump();
  }

  /// Sends a control request and returns the response, which is null if this version lacks it.
  Json ask(const Json& request) {
    process_.send(request);
    for (;;) {
      const Json frame = process_.next();
      if (frame["type"] == "control_response") return frame["response"]["response"];
      take(frame);
      if (frames_.ending() != Ending::none)
        throw FailedToStart("claude-code could not start: " + join(frame["errors"].texts(), "; "));
    }
  }

  /// Fails on an invalid settings file, which claude-code would skip along with its `deny` rules.
  void require_settings() {
    const std::vector<Json> errors = ask(control_request("get_settings"))["errors"].items();
    if (errors.empty()) return;
    throw FailedToStart("claude-code rejects " + errors[0]["file"].text() + ": " +
                        errors[0]["path"].text() + ": " + errors[0]["message"].text());
  }

  /// Waits for all MCP servers. claude-code itself waits only 2 s, then runs without their tools.
  void await_mcp_servers() {
    using std::chrono::milliseconds;
    if (launch_->mcp_servers.empty() && launch_->plugins.empty()) return;
    for (milliseconds pause(10);; pause = std::min(pause * 3 / 2, milliseconds(1000))) {
      if (have_attached(ask(control_request("mcp_status"))["mcpServers"])) return;
      wait_for(-1, 0, {deadline_after(pause), context_->stop});
    }
  }

  /// Returns false while an MCP server is still connecting, and throws if one has failed.
  bool have_attached(const Json& list) const {
    if (!list.is_array()) return true;
    std::map<std::string, Json> ours;
    for (const std::string& name : launch_->mcp_servers)
      ours[name] = Json::object({{"status", "not loaded"}});
    for (const Json& server : list.items()) {
      const std::string name = server["name"].text();
      if (ours.contains(name) || name.starts_with("plugin:")) ours[name] = server;
    }
    bool have_all = true;
    for (const auto& [name, server] : ours) {
      if (server["status"] == "connected") continue;
      have_all = false;
      if (server["status"] != "pending")
        fail(ErrorCode::unavailable,
             "the MCP server " + quote(name) + " did not attach: " +
                 server[server["error"].is_text() ? "error" : "status"].text());
    }
    return have_all;
  }

  /// WebFetch first asks api.anthropic.com about the domain, and fails without an answer. In a
  /// sandbox whose policy limits the reachable hosts, that policy replaces the check.
  void skip_unreachable_domain_check() {
    if (launch_->sets_domain_check ||
        context_->sandbox->info().network.mode == NetworkMode::allow_all)
      return;
    ask(control_request("apply_flag_settings",
                        {{"settings", Json::object({{"skipWebFetchPreflight", true}})}}));
  }

  void begin() {
    require_settings();
    await_mcp_servers();
    skip_unreachable_domain_check();
    frames_.start_from(ask(usage_request())["session"]);
    process_.note_start();
    process_.send(Json::object(
        {{"type", "user"},
         {"message", Json::object({{"role", "user"}, {"content", context_->prompt}})}}));
  }

  void check_start(const Json& init) {
    have_attached(init["mcp_servers"]);
    require_skills(skills_, init["skills"].texts());
    for (const std::string& id : launch_->plugins) {
      if (!init["plugins"].mentions(id) || init["plugin_errors"].mentions(id))
        throw FailedToStart("the plugin " + quote(id) + " did not load " +
                            init["plugin_errors"].display());
    }
    remember({"session", init["session_id"]});
  }

  void respond(const Json& request, const std::vector<Json::Member>& members) {
    process_.send(Json::object(
        {{"type", "control_response"},
         {"response", Json::object(members).with({{"request_id", request["request_id"]}})}}));
  }

  void allow(const Json& request, const Json& input) {
    respond(request,
            {{"subtype", "success"},
             {"response", Json::object({{"behavior", "allow"}, {"updatedInput", input}})}});
  }

  bool is_the_users_to_decide(const Json& request) const {
    const Json reason = request["decision_reason_type"];
    return request["matched_ask_rule"].is_object() || reason == "rule" || reason == "hook" ||
           launch_->permission_mode == "plan";
  }

  /// Handles a control request, and returns true if it must wait for the user. Tools are allowed
  /// unless the user's own settings say to ask.
  bool needs_the_user(const Json& frame) {
    const Json request = frame["request"];
    const std::string id = request["tool_use_id"].text();
    if (request["subtype"] != "can_use_tool") {
      respond(frame, {{"subtype", "error"}, {"error", "sandfork does not support this request"}});
    } else if (request["tool_name"] == "AskUserQuestion") {
      request_ = frame;
      int number = 0;
      for (const Json& question : request["input"]["questions"].items())
        context_->emit(question_request(id + "-" + std::to_string(++number), question));
    } else if (is_the_users_to_decide(request)) {
      request_ = frame;
      context_->emit(approval_request(id, request["tool_name"].text(), request["input"]));
    } else {
      allow(frame, request["input"]);
    }
    return !request_.is_null();
  }

  void answer() {
    const Json frame = std::exchange(request_, {});
    const Json input = frame["request"]["input"];
    const std::vector<Answer>& answers = context_->answers;
    if (frame["request"]["tool_name"] == "AskUserQuestion") {
      Env by_question;
      const std::vector<Json> questions = input["questions"].items();
      for (std::size_t i = 0; i < questions.size(); ++i)
        by_question[questions[i]["question"].text()] = answers.at(i).text;
      allow(frame, input.with({{"answers", by_question}}));
    } else if (answers.at(0).text == kApprove) {
      allow(frame, input);
    } else {
      frames_.note_rejection(answers[0].id);
      respond(frame, {{"subtype", "success"},
                      {"response", Json::object({{"behavior", "deny"},
                                                 {"message", "The user denied this."}})}});
    }
  }

  TurnContext* context_;
  const ClaudeLaunch* launch_;
  std::vector<std::string> skills_;
  Json memory_;
  ClaudeFrames frames_;
  AgentProcess process_;
  /// The control request that is waiting for the user's answer.
  Json request_;
  /// When to ask for the session's totals once more.
  Deadline recount_;
  /// The background commands that have had a grace period, and the end of the latest.
  std::set<std::string> graced_;
  Clock::time_point grace_end_;
  /// Whether the latest frame arrived while the agent was idle.
  bool has_news_ = false;
};

}  // namespace

TurnStatus send_to_claude(const ClaudeLaunch& launch, TurnContext& context,
                          const std::vector<std::string>& skills) {
  return turn_state<ClaudeTurn>(context, launch, skills).run();
}

}  // namespace sandfork::agents
