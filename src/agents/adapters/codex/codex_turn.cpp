// Runs one turn of codex over its app server's JSON-RPC, including questions and approvals.
#include <map>
#include <set>

#include "agents/adapters/agent_process.hpp"
#include "agents/adapters/codex/codex.hpp"
#include "agents/conversation/turn_access.hpp"
#include "agents/core/turn_ending.hpp"
#include "agents/install/extensions.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

constexpr const char* kBuiltInProvider = "openai";
constexpr const char* kChatGptProvider = "sandfork-chatgpt";

/// Chooses the model provider. Features such as server-side compaction need the built-in one.
std::string provider_for(const TurnContext& context, const CodexLaunch& launch) {
  if (context.env.contains(kChatGptAccount)) return kChatGptProvider;
  const std::string chosen = launch.config["model_provider"].text();
  return chosen.empty() ? kBuiltInProvider : chosen;
}

std::vector<std::string> provider_settings(const TurnContext& context, const CodexLaunch& launch) {
  const std::string id = provider_for(context, launch);
  const std::string url = Json(context.env.at(kCodexUrl)).dump();
  std::vector<std::string> settings{"model_provider=" + Json(id).dump(),
                                    R"(cli_auth_credentials_store="ephemeral")"};
  if (id == kBuiltInProvider) {
    settings.push_back("openai_base_url=" + url);
    return settings;
  }
  const std::string table = "model_providers." + id + ".";
  settings.insert(settings.end(),
                  {table + "base_url=" + url, table + "env_key=" + Json(kCodexKey).dump()});
  // The built-in provider would read the token itself, and go to chatgpt.com past the broker.
  if (id == kChatGptProvider)
    settings.insert(settings.end(),
                    {table + R"(name="OpenAI")", table + "supports_websockets=true",
                     table + "http_headers={version=" + Json(launch.version).dump() + "}",
                     table + "env_http_headers={" + kChatGptAccountHeader + "=" +
                         Json(kChatGptAccount).dump() + "}"});
  return settings;
}

/// Passes the settings that vary by turn as arguments. A JSON string is also valid TOML.
std::vector<std::string> command_for(const TurnContext& context, const CodexLaunch& launch) {
  // Without `--strict-config`, codex would ignore a misspelt key.
  std::vector<std::string> argv{launch.program, "app-server", "--strict-config"};
  const auto set = [&](const std::string& setting) { argv.insert(argv.end(), {"-c", setting}); };
  for (const std::string& setting : provider_settings(context, launch)) set(setting);
  if (const auto traces = context.env.find(kTracesVariable); traces != context.env.end())
    set(R"(otel={exporter="none",metrics_exporter="none",trace_exporter={otlp-http={protocol="json",endpoint=)" +
        Json(traces->second).dump() + "}}}");
  const auto by_default = [&](const std::string& table, const std::string& key, bool value) {
    if (launch.config[table][key].is_null()) set(table + "." + key + "=" + Json(value).dump());
  };
  by_default("analytics", "enabled", false);
  by_default("features", "apps", false);
  by_default("features", "remote_plugin", false);
  // A shell snapshot would write codex's environment variables to disk.
  by_default("features", "shell_snapshot", false);
  return argv;
}

Json thread_settings(const TurnContext& context, const CodexLaunch& launch) {
  std::vector<Json::Member> config{{"bypass_hook_trust", true}};
  for (std::size_t i = 0; i < launch.mcp_servers.size(); ++i) {
    const McpServer& server = launch.mcp_servers[i];
    const McpVariables variables(server, i);
    Env values;
    for (const auto& [name, variable] : variables.names())
      values[name] = variables.scheme_of(name) + context.env.at(variable);
    const std::string table = "mcp_servers." + server.name;
    config.emplace_back(table + (server.url.empty() ? ".env" : ".http_headers"), values);
    if (!server.url.empty()) config.emplace_back(table + ".url", context.env.at(variables.url()));
  }
  // codex's own sandbox cannot work inside ours, which provides the isolation.
  return Json::object(
      {{"model", or_null(context.model)},
       {"modelProvider", provider_for(context, launch)},
       {"sandbox", launch.config["sandbox_mode"].is_null() ? Json("danger-full-access") : Json()},
       {"approvalPolicy", launch.config["approval_policy"].is_null() ? Json("never") : Json()},
       {"config", Json::object(config)}});
}

std::string describe_error(const Json& error) {
  const std::string details = error["additionalDetails"].text();
  return error["message"].text() + (details.empty() ? "" : ": " + details);
}

class CodexTurn {
 public:
  CodexTurn(TurnContext& context, const CodexLaunch& launch, std::vector<std::string> skills)
      : context_(&context),
        launch_(&launch),
        skills_(std::move(skills)),
        process_(context, "codex", AgentProcess::under_shell(command_for(context, launch)), {}) {}

  TurnStatus run() {
    if (thread_.empty()) {
      begin();
    } else {
      request_.is_null() ? answer_without_blocking() : answer();
    }
    while (const auto next = next_frame()) {
      const Json& frame = *next;
      if (frame["error"].is_object())
        fail(ErrorCode::unavailable, "codex: " + describe_error(frame["error"]));
      if (frame["method"].is_text() && !frame["id"].is_null() && needs_the_user(frame))
        return TurnStatus::waiting;
      take(frame);
      if (!questions_.empty()) return TurnStatus::waiting;
    }
    // codex's background commands write to it and are signalled when it exits, so it must stay.
    commands_.empty() ? process_.finish() : process_.leave_running();
    context_->ended_by = ending_;
    return status_after(ending_);
  }

 private:
  /// Returns nothing when the turn is over. Subagents can outlast the agent that started them.
  std::optional<Json> next_frame() {
    if (ending_ != Ending::none) return std::nullopt;
    if (is_starting_ || !turns_running_.empty()) {
      grace_end_.reset();
      return process_.next();
    }
    if (commands_.empty()) return std::nullopt;
    if (!grace_end_) grace_end_ = deadline_after(launch_->background_grace);
    return process_.next_while_idle(grace_end_);
  }

  void request(const std::string& method, const Json& parameters) {
    process_.send(
        Json::object({{"id", method}, {"method", method}, {"params", parameters.compact()}}));
  }

  /// Calls a method and returns the whole response, which may be an error.
  Json try_call(const std::string& method, const Json& parameters) {
    request(method, parameters);
    for (;;) {
      Json frame = process_.next();
      if (frame["id"] == method) return frame;
      take(frame);
    }
  }

  static Json result_of(const Json& answer) {
    if (!answer["error"].is_object()) return answer["result"];
    const std::string message = "codex could not start: " + describe_error(answer["error"]);
    if (message.find("MCP server") != std::string::npos) fail(ErrorCode::unavailable, message);
    throw FailedToStart(message);
  }

  Json call(const std::string& method, const Json& parameters) {
    return result_of(try_call(method, parameters));
  }

  void check_skills() {
    if (skills_.empty()) return;
    std::vector<std::string> listed;
    std::vector<std::string> errors;
    for (const Json& folder : call("skills/list", Json::object())["data"].items()) {
      for (const Json& skill : folder["skills"].items()) {
        if (skill["enabled"].is_true()) listed.push_back(skill["name"].text());
      }
      for (const Json& error : folder["errors"].items())
        errors.push_back(error["path"].text() + ": " + error["message"].text());
    }
    require_skills(skills_, listed, join(errors, "; "));
  }

  void begin() {
    const Json pieces =
        Json::array({"item/agentMessage/delta", "item/commandExecution/outputDelta",
                     "item/reasoning/summaryTextDelta", "item/reasoning/textDelta"});
    call("initialize",
         Json::object({{"clientInfo", Json::object({{"name", "sandfork"}, {"version", "1"}})},
                       {"capabilities", Json::object({{"experimentalApi", true},
                                                      {"optOutNotificationMethods", pieces}})}}));
    process_.send(Json::object({{"method", "initialized"}}));
    if (provider_for(*context_, *launch_) == kBuiltInProvider)
      call("account/login/start",
           Json::object({{"type", "apiKey"}, {"apiKey", context_->env.at(kCodexKey)}}));
    check_skills();
    thread_ = open_thread()["thread"]["id"].text();
    process_.note_start();
    say(context_->prompt);
  }

  Json open_thread() {
    Json settings = thread_settings(*context_, *launch_);
    if (context_->memory.empty()) return call("thread/start", settings);
    settings = settings.with({{"threadId", context_->memory}, {"excludeTurns", true}});
    const Json resumed = try_call("thread/resume", settings);
    // A codex that was left running for its commands still holds the thread.
    return resumed["error"].mentions("active writer") ? call("thread/fork", settings)
                                                      : result_of(resumed);
  }

  /// Sends a user's message. If a turn is running, codex adds the message to it.
  void say(const std::string& text) {
    is_starting_ = true;
    request(
        "turn/start",
        Json::object({{"threadId", thread_},
                      {"effort", or_null(context_->reasoning_effort)},
                      {"input", Json::array({Json::object({{"type", "text"}, {"text", text}})})}}));
  }

  /// Adds a usage update, unless it only repeats a thread's totals, as one does after a resume.
  void count(const Json& update) {
    const Json usage = update["tokenUsage"];
    const bool is_news =
        std::exchange(totals_[update["threadId"].text()], usage["total"]) != usage["total"];
    if (!has_begun_ || !is_news) return;
    context_->usage += codex_usage(usage["last"]);
    ++context_->usage.requests;
  }

  void take_hook(const Json& run) const {
    for (const Json& entry : run["entries"].items()) {
      if (entry["kind"] == "context")
        context_->emit({Event::Type::context_injected, entry["text"].text()});
      if (entry["kind"] == "error")
        context_->emit({Event::Type::error, "the agent's hook failed: " + entry["text"].text()});
    }
  }

  void take(const Json& frame) {
    const std::string method = frame["method"].text();
    const Json parameters = frame["params"];
    const Json item = parameters["item"];
    const bool is_a_subagents_text = item["text"].is_text() && parameters["threadId"] != thread_;
    track(frame);
    if (method == "turn/started") {
      has_begun_ = true;
      context_->memory = thread_;  // Only now is there one to resume.
    }
    // The MCP servers of plugins are not marked `required`, so their failures are caught here.
    if (method == "mcpServer/startupStatus/updated" && parameters["status"] == "failed")
      fail(ErrorCode::unavailable, "the MCP server " + quote(parameters["name"].text()) +
                                       " did not attach: " + parameters["error"].text());
    if (method == "item/started") items_.start(item, context_->emit);
    if (method == "item/completed" && !item["questions"].items().empty()) {
      ask_without_blocking(item);
    } else if (method == "item/completed" && !is_a_subagents_text) {
      items_.complete(item, context_->emit);
    }
    if (method == "thread/tokenUsage/updated") count(parameters);
    if (method == "hook/completed") take_hook(parameters["run"]);
    if (method == "error" && parameters["willRetry"].is_true())
      context_->emit({Event::Type::error, describe_error(parameters["error"])});
  }

  /// Keeps track of what is running: the turns of all threads, and commands.
  void track(const Json& frame) {
    const Json method = frame["method"];
    const Json parameters = frame["params"];
    if (frame["id"] == "turn/start") {
      is_starting_ = false;
      const std::string id = frame["result"]["turn"]["id"].text();
      if (!turns_ended_.contains(id)) turns_running_.insert(id);
    }
    if (method == "turn/started") turns_running_.insert(parameters["turn"]["id"].text());
    if (method == "turn/completed") {
      turns_running_.erase(*turns_ended_.insert(parameters["turn"]["id"].text()).first);
      if (parameters["threadId"] == thread_) note_end(parameters["turn"]);
    }
    if (parameters["item"]["type"] != "commandExecution") return;
    if (method == "item/started") commands_.insert(parameters["item"]["id"].text());
    if (method == "item/completed") commands_.erase(parameters["item"]["id"].text());
  }

  void note_end(const Json& turn) {
    if (turn["status"] == "completed") return;
    const Json error = turn["error"];
    context_->emit({Event::Type::error, error.is_object()
                                            ? describe_error(error)
                                            : "the turn was " + turn["status"].text()});
    ending_ = error.is_object() ? ending_of_codex_error(error) : Ending::gave_up;
  }

  /// Emits questions that codex does not wait for. It takes their answers as a new message.
  void ask_without_blocking(const Json& item) {
    for (const Json& question : item["questions"].items()) {
      questions_.push_back(question["title"].text());
      context_->emit({.type = Event::Type::input_requested,
                      .text = questions_.back(),
                      .id = item["id"].text() + "-" + std::to_string(questions_.size()),
                      .options = question["options"].texts(),
                      .is_optional = true});
    }
  }

  void answer_without_blocking() {
    std::vector<std::string> said;
    for (std::size_t i = 0; i < questions_.size(); ++i) {
      const std::string& text = context_->answers.at(i).text;
      if (!text.empty()) said.push_back("> " + questions_[i] + "\n\n" + text);
    }
    questions_.clear();
    if (!said.empty()) say(join(said, "\n\n"));
  }

  bool needs_the_user(const Json& frame) {
    const std::string method = frame["method"].text();
    const Json parameters = frame["params"];
    const std::string id = parameters["itemId"].text();
    if (method == "item/tool/requestUserInput") {
      for (const Json& question : parameters["questions"].items())
        context_->emit(question_request(question["id"].text(), question));
    } else if (method == "item/commandExecution/requestApproval") {
      context_->emit(
          approval_request(id, "exec_command", Json::object({{"command", parameters["command"]}})));
    } else if (method == "item/fileChange/requestApproval") {
      context_->emit(
          approval_request(id, "apply_patch", Json::object({{"reason", parameters["reason"]}})));
    } else {
      process_.send(Json::object(
          {{"id", frame["id"]},
           {"error", Json::object({{"code", -32601},
                                   {"message", "sandfork does not support this request"}})}}));
      return false;
    }
    request_ = frame;
    return true;
  }

  void answer() {
    const Json frame = std::exchange(request_, {});
    std::vector<Json::Member> answers;
    answers.reserve(context_->answers.size());
    for (const auto& [id, text] : context_->answers)
      answers.emplace_back(id, Json::object({{"answers", Json::array({text})}}));
    const char* decision = context_->answers.at(0).text == kApprove ? "accept" : "decline";
    const Json result = frame["method"] == "item/tool/requestUserInput"
                            ? Json::object({{"answers", Json::object(answers)}})
                            : Json::object({{"decision", decision}});
    process_.send(Json::object({{"id", frame["id"]}, {"result", result}}));
  }

  TurnContext* context_;
  const CodexLaunch* launch_;
  std::vector<std::string> skills_;
  AgentProcess process_;
  CodexItems items_;
  std::string thread_;
  bool has_begun_ = false;
  /// The latest usage totals of each thread. Subagents have threads of their own.
  std::map<std::string, Json> totals_;
  /// The request that is waiting for the user's answer.
  Json request_;
  /// The questions that codex has asked without waiting.
  std::vector<std::string> questions_;
  /// Whether `turn/start` has yet to be answered.
  bool is_starting_ = false;
  std::set<std::string> turns_running_;
  std::set<std::string> turns_ended_;
  std::set<std::string> commands_;
  Deadline grace_end_;
  Ending ending_ = Ending::none;
};

}  // namespace

TurnStatus send_to_codex(const CodexLaunch& launch, TurnContext& context,
                         const std::vector<std::string>& skills) {
  return turn_state<CodexTurn>(context, launch, skills).run();
}

}  // namespace sandfork::agents
