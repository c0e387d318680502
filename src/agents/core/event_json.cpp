#include "agents/core/event_json.hpp"

#include "api/description/agent_records.hpp"
#include "api/description/record_json.hpp"

namespace sandfork::agents {

using description::from_stored;
using description::stored_json;

Json to_json(const TokenUsage& usage) { return stored_json(usage); }
Json to_json(Ending ending) { return stored_json(ending); }
Json to_json(std::chrono::nanoseconds duration) { return stored_json(duration); }
Json to_json(Time time) { return stored_json(time); }
TokenUsage usage_from_json(const Json& json) { return from_stored<TokenUsage>(json); }
Time time_from_json(const Json& json) { return from_stored<Time>(json); }

// An event's keys depend on its type, so they are not derived from its description.
Json to_json(const Event& event) {
  using enum Event::Type;
  const Event::Type type = event.type;
  const auto only_if = [](bool applies, const Json& value) { return applies ? value : Json(); };
  const bool has_tool =
      type == operation_started || (type == input_requested && !event.name.empty());
  return Json::object(
             {{"type", to_string(type)},
              {"time_ms", to_json(event.time)},
              {"role", only_if(type == message, to_string(event.role))},
              {"text", only_if(type != operation_started && type != skill_loaded, event.text)},
              {"id", or_null(event.id)},
              {type == skill_loaded ? "skill" : "name", or_null(event.name)},
              {"tool", only_if(has_tool, to_string(event.tool))},
              {"input", Json::parse(event.input)},
              {"status", only_if(type == operation_finished, to_string(event.outcome))},
              {"options", only_if(type == input_requested, event.options)},
              {"optional", only_if(event.is_optional, true)}})
      .compact();
}

std::optional<Event> event_from_json(const Json& json) {
  const auto type = enum_named(json["type"].text(), Event::Type::error);
  if (!type) return std::nullopt;
  return Event{.type = *type,
               .text = json["text"].text(),
               .role = from_stored(json["role"], Event::Role::assistant),
               .id = json["id"].text(),
               .name = json["name"].text() + json["skill"].text(),
               .tool = from_stored(json["tool"], Tool::unknown),
               .input = json["input"].is_null() ? "" : json["input"].dump(),
               .outcome = from_stored(json["status"], Event::Outcome::completed),
               .options = json["options"].texts(),
               .time = time_from_json(json["time_ms"]),
               .is_optional = json["optional"].is_true()};
}

}  // namespace sandfork::agents
