#include "agents/adapters/claude_code/claude_turn.hpp"

#include <algorithm>

#include "agents/adapters/agent_process.hpp"
#include "agents/adapters/claude_code/claude_frames.hpp"
#include "agents/core/ending.hpp"
#include "agents/core/event_json.hpp"
#include "agents/install/skills.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::agents {
namespace {

using namespace std::chrono_literals;

Json control_request(const std::string& subtype, const std::vector<Json::Member>& members = {}) {
  return Json::object({{"type", "control_request"},
                       {"request_id", subtype},
                       {"request", Json::object(members).with({{"subtype", subtype}})}});
}

Json usage_request() { return control_request("get_usage", {{"skip_behaviors", true}}); }

std::vector<std::string> command_for(const TurnContext& context, const ClaudeLaunch& launch,
                                     const std::string& session) {
  // Its questions, and what the user's settings say to ask about, come as requests for permission.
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

class Exchange {
 public:
  Exchange(TurnContext& context, const ClaudeLaunch& launch, std::vector<std::string> skills)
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
      if (error.code() == ErrorCode::cancelled) count_at_the_end();
      throw;
    }
    remember({"totals", to_json(frames_.totals())});
    // When it exits by itself, it ends its background commands.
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
    // That is time enough to save its session, or to say that it has gone back to work.
    constexpr auto kMoment = 500ms;
    const std::set<std::string>& tasks = frames_.background_tasks();
    if (tasks.empty() && !std::exchange(has_news_, false)) return std::nullopt;
    if (frames_.ending() == Ending::none && !std::ranges::includes(graced_, tasks)) {
      graced_.insert(tasks.begin(), tasks.end());
      grace_end_ = Clock::now() + launch_->background_grace;
    }
    // A command that has just ended gives it something to do, however busy the machine is.
    if (tasks.empty()) return process_.next_while_idle(Clock::now() + (10 * kMoment));
    return process_.next_while_idle(std::max(grace_end_, Clock::now() + kMoment));
  }

  void watch(const Json& frame) {
    if (frame["subtype"] == "init") check_start(frame);
    // It would try ten times, for minutes.
    if (frame["subtype"] == "api_retry" &&
        (frame["error_status"] == 401 || frame["error_status"] == 403))
      fail(ErrorCode::authentication,
           "the model's API refused the key with " + frame["error_status"].display());
    // Only claude-code knows its prices, and it cannot be asked after a crash. A message is counted
    // at its end, which may come just after its last frame.
    if (frame["type"] == "assistant") {
      process_.send(usage_request());
      recount_ = deadline_after(200ms);
    }
  }

  void take(const Json& frame) {
    const bool was_done = frames_.is_done();
    frames_.add(frame, context_->emit);
    has_news_ = was_done && frames_.is_done();
    note_usage(frame);
  }

  void note_usage(const Json& frame) {
    if (frame["response"]["request_id"] == "get_usage")
      frames_.note_usage(frame["response"]["response"]["session"]);
    context_->usage = frames_.usage();
  }

  void count_at_the_end() {
    process_.ask_at_the_end(usage_request().with({{"request_id", "last"}}), [&](const Json& frame) {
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

  /// Null from a version that does not know the question.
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

  /// It would go on without a file that has a mistake, and so without its `deny` rules.
  void require_settings() {
    const std::vector<Json> errors = ask(control_request("get_settings"))["errors"].items();
    if (errors.empty()) return;
    throw FailedToStart("claude-code rejects " + errors[0]["file"].text() + ": " +
                        errors[0]["path"].text() + ": " + errors[0]["message"].text());
  }

  /// It would wait two seconds, and then start without the tools.
  void await_mcp_servers() {
    using std::chrono::milliseconds;
    if (launch_->mcp_servers.empty() && launch_->plugins.empty()) return;
    for (milliseconds pause(10);; pause = std::min(pause * 3 / 2, milliseconds(1000))) {
      if (have_attached(ask(control_request("mcp_status"))["mcpServers"])) return;
      wait_for(-1, 0, {deadline_after(pause), context_->stop});
    }
  }

  /// Returns false while one is on its way.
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

  /// WebFetch first asks api.anthropic.com about the domain, directly, and fails without an answer.
  /// Where the sandbox's policy says which sites may be reached, that takes the check's place.
  void skip_unreachable_domain_check() {
    if (launch_->settles_domain_check ||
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

  /// The sandbox is the guard, so all is allowed but what the user's own settings say to ask about.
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
  /// The one that waits for the user.
  Json request_;
  /// When to ask for the session's totals once more.
  Deadline recount_;
  /// The background commands that have had a grace period, and the end of the latest.
  std::set<std::string> graced_;
  Clock::time_point grace_end_;
  /// Whether the latest frame came while it was idle.
  bool has_news_ = false;
};

}  // namespace

TurnStatus send_to_claude(TurnContext& context, const ClaudeLaunch& launch,
                          const std::vector<std::string>& skills) {
  return exchange_in<Exchange>(context, launch, skills).run();
}

}  // namespace sandfork::agents
