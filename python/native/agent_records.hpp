// How Python sees the types of agents.
#pragma once

#include <sandfork/coding_agents.hpp>
#include <sandfork/remote_agents.hpp>

#include "agents/core/event_json.hpp"
#include "sandbox_records.hpp"

namespace sandfork {

BOOST_DESCRIBE_ENUM(Event::Outcome, completed, failed, rejected)
BOOST_DESCRIBE_ENUM(Event::Role, assistant, user)
BOOST_DESCRIBE_ENUM(Event::Type, message, thinking, operation_started, operation_finished,
                    skill_loaded, input_requested, context_injected, compaction, error)
BOOST_DESCRIBE_ENUM(Tool, unknown, file_read, file_write, file_edit, shell, web_fetch, web_search,
                    glob, grep, list_dir, agent_task)
BOOST_DESCRIBE_ENUM(TurnStatus, completed, waiting, failed, errored)

SANDFORK_RECORD(Event, (),
                (type, text, role, id, name, tool, input, outcome, options, time, is_optional))
SANDFORK_RECORD(PreparedAgent, (), (snapshot, setup))
SANDFORK_RECORD(Span, (), (trace_id, id, parent_id, name, start, end, failed, attributes))
SANDFORK_RECORD(TokenUsage, (),
                (input_tokens, output_tokens, cache_read_tokens, cache_creation_tokens,
                 reasoning_tokens, requests, cost_usd))
SANDFORK_RECORD(Turn, (),
                (status, events, frames, usage, spans, scripted, timed_out, duration, ended_by,
                 err))

BOOST_DESCRIBE_STRUCT(ModelOptions, (), (name, reasoning_effort, prices, script, replay, record))
BOOST_DESCRIBE_STRUCT(Prices, (), (input, output, cache_read, cache_creation))

namespace python {

template <>
inline constexpr const char* kWrapper<Agent> = "Agent";

template <>
inline constexpr Difference kDifference<&Event::input>{.form = Form::json};
template <>
inline constexpr Difference kDifference<&PreparedAgent::setup>{.form = Form::json};

template <>
inline constexpr Difference kDifference<&Turn::err>{"stderr"};

/// Python has `None` for `none`.
template <>
struct Convert<Ending> {
  static Ending from(nb::handle value, const char* name) {
    const auto ending =
        agents::enum_named(from_python<std::string>(value, name), Ending::interrupted);
    if (!ending) refuse(name, "an ending such as 'outage' or 'refusal'", value);
    return *ending;
  }
  static nb::object to(Ending ending) {
    return ending == Ending::none ? nb::none() : to_python(std::string(to_string(ending)));
  }
};

template <std::derived_from<Turn> T>
struct Derived<T> {
  static void add(const nb::dict& fields, const Turn& turn) {
    fields["reply"] = to_python(turn.reply());
    fields["error"] = to_python(turn.error());
  }
};

}  // namespace python
}  // namespace sandfork
