// Implements the public types of <sandfork/events.hpp>, and the events that adapters build.
#include "agents/core/events.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "agents/core/front_matter.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

constexpr std::array kCounts{&TokenUsage::input_tokens,      &TokenUsage::output_tokens,
                             &TokenUsage::cache_read_tokens, &TokenUsage::cache_creation_tokens,
                             &TokenUsage::reasoning_tokens,  &TokenUsage::requests};

template <class Enum>
std::string_view name_among(std::initializer_list<std::string_view> names, Enum value) {
  const auto index = static_cast<std::size_t>(value);
  return index < names.size() ? names.begin()[index] : "";
}

}  // namespace

std::uint64_t TokenUsage::total_tokens() const {
  return input_tokens + output_tokens + cache_read_tokens + cache_creation_tokens;
}

TokenUsage& TokenUsage::operator+=(const TokenUsage& other) {
  for (const auto count : kCounts) this->*count += other.*count;
  if (other.cost_usd) cost_usd = cost_usd.value_or(0) + *other.cost_usd;
  return *this;
}

TokenUsage& TokenUsage::operator-=(const TokenUsage& other) {
  for (const auto count : kCounts) this->*count -= std::min(this->*count, other.*count);
  if (cost_usd) cost_usd = std::max(0.0, *cost_usd - other.cost_usd.value_or(0));
  return *this;
}

std::string Turn::reply() const {
  std::optional<std::string> said;
  for (const Event& event : events) {
    if (event.type == Event::Type::operation_started || event.type == Event::Type::skill_loaded)
      said.reset();
    if (event.type != Event::Type::message || event.role != Event::Role::assistant) continue;
    said ? said->append("\n").append(event.text) : said.emplace(event.text);
  }
  return said.value_or("");
}

std::string Turn::error() const {
  if (status != TurnStatus::failed && status != TurnStatus::errored) return "";
  const auto last =
      std::ranges::find(events.rbegin(), events.rend(), Event::Type::error, &Event::type);
  return last == events.rend() ? "the agent gave no reason" : last->text;
}

std::string_view to_string(Tool tool) {
  return name_among({"unknown", "file_read", "file_write", "file_edit", "shell", "web_fetch",
                     "web_search", "glob", "grep", "list_dir", "agent_task"},
                    tool);
}

std::string_view to_string(Event::Type type) {
  return name_among({"message", "thinking", "operation.started", "operation.finished",
                     "skill.loaded", "input.requested", "context.injected", "compaction", "error"},
                    type);
}

std::string_view to_string(Event::Role role) { return name_among({"assistant", "user"}, role); }

std::string_view to_string(Event::Outcome outcome) {
  return name_among({"completed", "failed", "rejected"}, outcome);
}

std::string_view to_string(TurnStatus status) {
  return name_among({"completed", "waiting", "failed", "errored"}, status);
}

std::string_view to_string(Ending ending) {
  return name_among({"none", "time", "memory", "disk", "output", "context", "refusal", "crash",
                     "exit_status", "gave_up", "unanswered", "outage", "fault", "interrupted"},
                    ending);
}

namespace agents {

Tool canonical_tool(const std::string& name) {
  using enum Tool;
  static const std::map<Tool, std::set<std::string>> tools{
      {file_read, {"read", "fs_read", "view_image"}},
      {file_write, {"write", "fs_write"}},
      {file_edit, {"edit", "multiedit", "notebookedit", "fs_edit", "apply_patch"}},
      {shell, {"bash", "exec_command"}},
      {web_fetch, {"webfetch", "web_fetch"}},
      {web_search, {"websearch", "web_search"}},
      {glob, {"glob", "find"}},
      {grep, {"grep"}},
      {list_dir, {"ls"}},
      {agent_task, {"task", "agent", "subagent", "spawnagent", "spawn_agent"}}};
  const std::string plain = replace_all(lower_case(name), ".", "_");
  for (const auto& [tool, names] : tools) {
    if (names.contains(plain)) return tool;
  }
  return unknown;
}

Event tool_call(std::string id, std::string name, const Json& input) {
  const Tool tool = canonical_tool(name);
  return {.type = Event::Type::operation_started,
          .id = std::move(id),
          .name = std::move(name),
          .tool = tool,
          .input = input.dump()};
}

Event tool_result(std::string id, std::string output, Event::Outcome outcome) {
  return {.type = Event::Type::operation_finished,
          .text = std::move(output),
          .id = std::move(id),
          .outcome = outcome};
}

Event approval_request(std::string id, std::string tool, const Json& input) {
  Event event = tool_call(std::move(id), std::move(tool), input);
  event.type = Event::Type::input_requested;
  event.text = "May it use " + event.name + "?";
  event.options = {kApprove, kDeny};
  return event;
}

Event question_request(std::string id, const Json& question) {
  Event event{.type = Event::Type::input_requested,
              .text = question["question"].text(),
              .id = std::move(id)};
  for (const Json& option : question["options"].items())
    event.options.push_back(option["label"].text());
  return event;
}

std::string text_of_content(const Json& content) {
  if (!content.is_array()) return content.display();
  std::vector<std::string> parts;
  for (const Json& block : content.items())
    parts.push_back(block["text"].is_text() ? block["text"].text()
                                            : "[" + block["type"].text() + "]");
  return join(parts, "\n");
}

void note_skills_read(const Json& input, const std::string& output, const Emit& emit) {
  // Skills are recognised by the output, since a command can name the file in many ways.
  if (!input.mentions("SKILL.md")) return;
  std::optional<std::string> name;
  bool has_description = false;
  for (const std::string_view line : split(output, '\n')) {
    if (!name) name = value_in_line(line, "name");
    has_description = has_description || value_in_line(line, "description");
    // A fence may follow other text, if the previous file lacks its last line end.
    if (!trimmed(line).ends_with("---")) continue;
    if (name && has_description) emit({.type = Event::Type::skill_loaded, .name = *name});
    name.reset();
    has_description = false;
  }
}

}  // namespace agents
}  // namespace sandfork
