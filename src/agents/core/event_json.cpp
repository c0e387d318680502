#include "agents/core/event_json.hpp"

#include <algorithm>
#include <cmath>

namespace sandfork::agents {

Json to_json(std::chrono::nanoseconds duration) {
  return static_cast<double>(std::chrono::round<std::chrono::microseconds>(duration).count()) /
         1000;
}

Json to_json(Time time) { return to_json(time.time_since_epoch()); }

std::chrono::nanoseconds duration_from_json(const Json& json) {
  return std::chrono::microseconds(std::llround(std::clamp(json.number(), 0.0, 9e12) * 1000));
}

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
               .role = json["role"] == "user" ? Event::Role::user : Event::Role::assistant,
               .id = json["id"].text(),
               .name = json["name"].text() + json["skill"].text(),
               .tool = enum_named(json["tool"].text(), Tool::agent_task).value_or(Tool::unknown),
               .input = json["input"].is_null() ? "" : json["input"].dump(),
               .outcome = enum_named(json["status"].text(), Event::Outcome::rejected)
                              .value_or(Event::Outcome::completed),
               .options = json["options"].texts(),
               .time = time_from_json(json["time_ms"]),
               .is_optional = json["optional"].is_true()};
}

Json to_json(const TokenUsage& usage) {
  return Json::object({{"input_tokens", usage.input_tokens},
                       {"output_tokens", usage.output_tokens},
                       {"cache_read_tokens", usage.cache_read_tokens},
                       {"cache_creation_tokens", usage.cache_creation_tokens},
                       {"reasoning_tokens", usage.reasoning_tokens},
                       {"requests", usage.requests},
                       {"cost_usd", usage.cost_usd}});
}

TokenUsage usage_from_json(const Json& json) {
  return {json["input_tokens"].count(),
          json["output_tokens"].count(),
          json["cache_read_tokens"].count(),
          json["cache_creation_tokens"].count(),
          json["reasoning_tokens"].count(),
          json["requests"].count(),
          json["cost_usd"].is_number() ? std::optional(json["cost_usd"].number()) : std::nullopt};
}

Json to_json(const Span& span) {
  return Json::object({{"trace_id", span.trace_id},
                       {"id", span.id},
                       {"parent_id", or_null(span.parent_id)},
                       {"name", span.name},
                       {"start_ms", to_json(span.start)},
                       {"end_ms", to_json(span.end)},
                       {"failed", span.failed},
                       {"attributes", span.attributes}});
}

Span span_from_json(const Json& json) {
  Span span{json["trace_id"].text(),          json["id"].text(),
            json["parent_id"].text(),         json["name"].text(),
            time_from_json(json["start_ms"]), time_from_json(json["end_ms"]),
            json["failed"].is_true()};
  for (const auto& [name, value] : json["attributes"].members())
    span.attributes[name] = value.text();
  return span;
}

}  // namespace sandfork::agents
