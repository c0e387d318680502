#include <algorithm>
#include <array>

#include <sandfork/events.hpp>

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

}  // namespace sandfork
