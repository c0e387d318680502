// Reads a scripted model's TOML file, and chooses the reply to each request.
#include <algorithm>
#include <set>

#include "agents/mock_model/mock_model.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "environments/settings_file.hpp"

namespace sandfork::agents {
namespace {

using environments::Setting;

TokenUsage read_usage(const Setting& table) {
  table.allow_only({"input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens"});
  const auto count = [&](const char* key) {
    return static_cast<std::uint64_t>(table[key] ? table[key].integer(0, 1'000'000'000) : 0);
  };
  return {count("input_tokens"), count("output_tokens"), count("cache_read_tokens"),
          count("cache_creation_tokens")};
}

std::optional<ModelFailure> read_failure(const Setting& table) {
  const Setting retry_after = table["retry_after"];
  if (retry_after && !table["status"])
    retry_after.refuse("it goes with `status`; add that, or remove this");
  if (!table["status"] && !table["code"]) return std::nullopt;
  if (table["stop_reason"])
    table["stop_reason"].refuse("it cannot be combined with `status` or `code`");
  return ModelFailure{
      .status = table["status"] ? static_cast<int>(table["status"].integer(400, 599)) : 0,
      .message = table["say"] ? table["say"].text() : "a scripted failure",
      .code = table["code"].text_or_empty(),
      .retry_after = retry_after ? Timeout(retry_after.duration()) : std::nullopt,
      .is_retryable = static_cast<bool>(table["times"])};
}

Script::Step read_step(const Setting& table) {
  table.allow_only({"prompt", "when", "unless", "subagent", "say", "run", "tool", "input", "status",
                    "code", "retry_after", "stop_reason", "times", "delay", "usage"});
  Script::Step step{
      .prompt = table["prompt"].text_or_texts(),
      .when = table["when"].text_or_texts(),
      .unless = table["unless"].text_or_texts(),
      .reply = {table["say"].text_or_empty(), table["tool"].text_or_empty(), Json::object()},
      .command = table["run"].text_or_empty(),
      .failure = read_failure(table),
      .is_for_subagents = table["subagent"] && table["subagent"].boolean()};
  if (const Setting input = table["input"]) {
    step.reply.input = Json::parse(input.json());
    if (!table["tool"]) input.refuse("it goes with `tool`; add that, or remove this");
    if (!input.is_text()) input.keys();
  }
  if (const Setting reason = table["stop_reason"])
    step.reply.stop = reason.choice({"refusal", "max_tokens"}) == 0 ? ModelReply::Stop::refusal
                                                                    : ModelReply::Stop::max_tokens;
  // Agents retry after a failure or an early stop, so by default such a step repeats.
  if (step.failure || table["stop_reason"]) step.times = 0;
  if (table["times"]) step.times = static_cast<int>(table["times"].integer(1, 1'000'000));
  if (table["delay"]) step.delay = table["delay"].duration();
  if (table["usage"]) step.usage = read_usage(table["usage"]);
  const int actions =
      int{!step.command.empty()} + int{!step.reply.tool.empty()} + int{step.failure.has_value()};
  if (actions > 1) table.refuse("it can have only one of `run`, `tool` and `status` or `code`");
  if (actions == 0 && step.reply.text.empty() && !table["stop_reason"])
    table.refuse("it needs one of `say`, `run`, `tool`, `status`, `code` and `stop_reason`");
  return step;
}

/// claude-code marks a subagent in its system prompt, and codex in its metadata. A subagent of bub
/// lacks the tool that starts one.
bool is_from_a_subagent(const Json& request, const std::set<std::string>& tools) {
  const Json name =
      Json::parse(request["client_metadata"]["x-codex-turn-metadata"].text())["agent_name"];
  return request["system"].mentions("cc_is_subagent=true") || (name.is_text() && name != "/root") ||
         (tools.contains("tape_handoff") && !tools.contains("subagent"));
}

/// Returns the names of a request's tools. codex may list them in its input, and in namespaces.
std::set<std::string> tools_in(const Json& request) {
  std::vector<Json> tools = request["tools"].items();
  const auto add_inner = [&](const Json& group) {
    std::ranges::move(group["tools"].items(), std::back_inserter(tools));
  };
  for (const Json& item : request["input"].items()) add_inner(item);
  std::set<std::string> names;
  while (!tools.empty()) {
    const Json tool = std::move(tools.back());
    tools.pop_back();
    names.insert({tool["name"].text(), tool["function"]["name"].text()});
    add_inner(tool);
  }
  names.erase("");
  return names;
}

void call_shell(ModelReply& reply, const std::string& command, const std::set<std::string>& tools) {
  const Json as_cmd = Json::object({{"cmd", command}});
  const Json as_command = Json::object({{"command", command}});
  // `exec` is for codex's models that call tools from JavaScript.
  for (const auto& [tool, input] : std::initializer_list<Json::Member>{
           {"Bash", as_command},
           {"bash", as_command},
           {"exec_command", as_cmd},
           {"exec", "text((await tools.exec_command(" + as_cmd.dump() + ")).output)"}}) {
    if (!tools.contains(tool)) continue;
    reply.tool = tool;
    reply.input = input;
    return;
  }
  fail_input(
      "the script would run a command, but the agent offers no shell tool that we know; use "
      "`tool` and `input`");
}

class ScriptPlayer {
 public:
  ScriptPlayer(const Script& script, std::string prompt)
      : script_(&script), prompt_(std::move(prompt)) {}

  DelayedResponse operator()(const std::string& path, const Json& request) {
    constexpr std::size_t kBytesInAToken = 4;
    const std::uint64_t input_tokens = request.dump().size() / kBytesInAToken;
    if (path.ends_with("/count_tokens"))
      return http::Response{.body = Json::object({{"input_tokens", input_tokens}}).dump()};
    const std::set<std::string> tools = tools_in(request);
    // Agents also ask for titles and summaries, and offer no tool then.
    if (!is_model_path(path) || (tools.empty() && has_had_tools_) || asks_for_compaction(request))
      return model_response(path, request, {.text = "Scripted."});
    has_had_tools_ = !tools.empty();

    const bool is_a_subagent = is_from_a_subagent(request, tools) &&
                               std::ranges::any_of(script_->steps, &Script::Step::is_for_subagents);
    const Script::Step& step = take_step(request, is_a_subagent);
    if (step.failure) return {failure_response(path, request, *step.failure), step.delay};
    ModelReply reply = step.reply;
    if (!step.command.empty()) call_shell(reply, step.command, tools);
    reply.usage = step.usage.value_or(TokenUsage{
        input_tokens, 1 + ((reply.text.size() + reply.input.dump().size()) / kBytesInAToken)});
    return {model_response(path, request, reply), step.delay};
  }

 private:
  struct Cursor {
    std::size_t next = 0;
    /// How many requests that step has answered.
    int uses = 0;
  };

  const Script::Step& take_step(const Json& request, bool is_a_subagent) {
    const auto in_prompt = [&](const std::string& text) {
      return prompt_.find(text) != std::string::npos;
    };
    const auto in_request = [&](const std::string& text) { return request.mentions(text); };
    for (Cursor& cursor = is_a_subagent ? subagents_ : main_; cursor.next < script_->steps.size();
         cursor = {cursor.next + 1}) {
      const Script::Step& step = script_->steps[cursor.next];
      if (step.is_for_subagents == is_a_subagent && (step.times == 0 || cursor.uses < step.times) &&
          std::ranges::all_of(step.prompt, in_prompt) &&
          std::ranges::all_of(step.when, in_request) &&
          std::ranges::none_of(step.unless, in_request)) {
        ++cursor.uses;
        return step;
      }
    }
    fail_input("the script " + quote(script_->name) + " has no reply left for the prompt " +
               quote(prompt_) + "; a turn ends with a reply that has only `say`");
  }

  const Script* script_;
  std::string prompt_;
  Cursor main_;
  Cursor subagents_;
  bool has_had_tools_ = false;
};

}  // namespace

Script Script::read(const std::filesystem::path& file) {
  const Setting top = Setting::read_existing(file);
  top.allow_only({"format", "reply"});
  top.require_format(1);
  Script script{file};
  for (const Setting& table : top.required("reply").list())
    script.steps.push_back(read_step(table));
  return script;
}

Answerer Script::answerer(const std::string& prompt) const { return ScriptPlayer(*this, prompt); }

}  // namespace sandfork::agents
