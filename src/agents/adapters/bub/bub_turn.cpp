#include "agents/adapters/bub/bub_turn.hpp"

#include <map>

#include "agents/adapters/agent_process.hpp"
#include "agents/core/api_failure.hpp"
#include "agents/core/ending.hpp"
#include "agents/core/make_event.hpp"
#include "agents/install/skills.hpp"
#include "agents/mock_model/model_wire.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

constexpr const char* kDefaultModel = "gpt-5.5";

std::string model_of(const TurnContext& context) {
  return context.model.empty() ? kDefaultModel : context.model;
}

/// From GPT-5 on, OpenAI refuses tools with reasoning in chat completions, which bub would use.
bool needs_responses(std::string_view model) {
  constexpr std::string_view kFamily = "gpt-";
  if (!model.starts_with(kFamily)) return false;
  model.remove_prefix(kFamily.size());
  const int generation = parse_number<int>(model.substr(0, model.find_first_of(".-"))).value_or(0);
  // Azure calls GPT-3.5 `gpt-35`.
  return generation >= 5 && generation != 35;
}

Env env_for(const TurnContext& context) {
  const std::string model = model_of(context);
  // Other colons are part of a name, as in qwen3:8b.
  const bool names_a_protocol = model.starts_with("openai:") || model.starts_with("anthropic:") ||
                                model.starts_with("openrouter:");
  // Otherwise a prompt that starts with a comma would be run as a command.
  Env env{{"BUB_MODEL", names_a_protocol ? model : "openai:" + model},
          {"BUB_COMMAND_PREFIX", random_id("command")},
          {"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf"}};
  if (!context.reasoning_effort.empty())
    env["BUB_COMPLETION_ARGS"] =
        Json::object({{"reasoning_effort", context.reasoning_effort}}).dump();
  return env;
}

void check_start(const Json& init, const std::vector<std::string>& skills) {
  require_skills(skills, init["skills"].texts());
  const auto broken = init["broken_plugins"].members();
  if (!broken.empty())
    throw FailedToStart("the plugin " + quote(broken[0].first) +
                        " did not load: " + broken[0].second.text());
}

class Frames {
 public:
  explicit Frames(TurnContext& context) : context_(&context), prefix_(random_id("call") + "-") {}

  void add(const Json& frame) {
    if (frame["type"] == "reply") add_reply(frame);
    if (frame["type"] == "tool_result") add_result(frame);
    if (frame["type"] != "tool_call") return;
    calls_[id_of(frame)] = frame;
    if (!loads_a_skill(frame)) announce(frame);
  }

  /// Throws unless the turn is complete. bub takes a reply that was cut off for a whole one.
  void require_complete(const std::string& error) const {
    const Json reason = last_reply_["finish_reason"];
    if (reason == "content_filter")
      throw TurnEnded(Ending::refusal, "the model refused, or a content filter stopped its reply");
    if (reason == "length")
      throw TurnEnded(Ending::output, "the model's reply reached its limit on output tokens");
    if (error.empty()) return;
    if (error.find("max_steps") != std::string::npos) throw TurnEnded(Ending::gave_up, error);
    if (last_reply_.is_null()) throw FailedToStart(error);
    if (last_reply_["error"].is_null()) throw TurnEnded(Ending::crash, error);
    throw TurnEnded(ending_of_api_failure(static_cast<int>(last_reply_["status"].count()),
                                          last_reply_["error"].display()),
                    error);
  }

 private:
  static bool loads_a_skill(const Json& call) {
    return call["name"] == "skill" && call["input"]["name"].is_text();
  }
  std::string id_of(const Json& frame) const { return prefix_ + frame["id"].display(); }
  void announce(const Json& call) const {
    context_->emit(tool_call(id_of(call), call["name"].text(), call["input"]));
  }

  void add_reply(const Json& frame) {
    last_reply_ = frame;
    if (!frame["text"].text().empty()) context_->emit({Event::Type::message, frame["text"].text()});
    const Json usage = frame["usage"];
    // It takes any response with the status 200 for an answer.
    if (frame["text"].text().empty() && frame["calls"].count() == 0 && usage.is_null() &&
        frame["error"].is_null() && frame["finish_reason"].is_null())
      fail(ErrorCode::unavailable,
           "the model's API sent something that is no answer; check its base URL");
    context_->usage += usage_on_the_wire(usage);
    if (frame["error"].is_null()) ++context_->usage.requests;
  }

  void add_result(const Json& frame) {
    const Json call = calls_[id_of(frame)];
    const bool has_failed = !frame["error"].is_null();
    const std::string output = frame[has_failed ? "error" : "output"].display();
    if (loads_a_skill(call) && output.starts_with("Location:")) {
      context_->emit({.type = Event::Type::skill_loaded,
                      .id = id_of(call),
                      .name = lower_case(call["input"]["name"].text())});
      return;
    }
    if (loads_a_skill(call)) announce(call);
    context_->emit(tool_result(id_of(call), output, failed_if(has_failed || loads_a_skill(call))));
    note_skills_read(call["input"], output, context_->emit);
    if (call["name"] == "tape.handoff" && !has_failed) context_->emit({Event::Type::compaction});
  }

  TurnContext* context_;
  /// The reporter counts from 1 in each turn.
  std::string prefix_;
  std::map<std::string, Json> calls_;
  Json last_reply_;
};

}  // namespace

TurnStatus send_to_bub(TurnContext& context, const BubLaunch& launch,
                       const std::vector<std::string>& skills) {
  if (context.memory.empty()) context.memory = random_id("session");
  std::vector<std::string> argv = launch.reporter;
  argv.insert(argv.end(),
              {context.memory, needs_responses(model_of(context)) ? "responses" : "own"});
  AgentProcess process(context, "bub", argv, env_for(context));
  check_start(process.next(), skills);
  process.note_start();
  process.write(context.prompt);
  process.close_stdin();

  Frames frames(context);
  Json frame;
  while ((frame = process.next())["type"] != "end") frames.add(frame);
  // The reporter stays until the background commands have ended, and then says so.
  if (frame["background"].count() == 0 ||
      (frame["error"].is_null() &&
       process.next_while_idle(deadline_after(launch.background_grace)))) {
    process.finish();
  } else {
    process.kill_program();
  }
  frames.require_complete(frame["error"].text());
  return TurnStatus::completed;
}

}  // namespace sandfork::agents
