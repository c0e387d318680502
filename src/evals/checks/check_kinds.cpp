#include "evals/checks/check_kinds.hpp"

#include <algorithm>

#include "agents/core/front_matter.hpp"
#include "base/errors.hpp"
#include "base/json/json.hpp"
#include "base/text/strings.hpp"
#include "evals/checks/run_check.hpp"
#include "evals/core/excerpt.hpp"
#include "evals/core/matcher.hpp"

namespace sandfork::evals {
namespace {

using environments::Setting;

constexpr std::size_t kLongestReply = 4000;
constexpr std::int64_t kMost = 1'000'000'000'000;

Judgement passes_if(bool holds, std::string reason) {
  return {holds ? 1.0 : 0.0, std::move(reason)};
}

std::string some_text(const Setting& setting) {
  if (trimmed(setting.text()).empty()) setting.refuse("it is empty");
  return setting.text();
}

std::uint64_t count_in(const Setting& setting, std::uint64_t otherwise = 0) {
  return setting ? static_cast<std::uint64_t>(setting.integer(0, kMost)) : otherwise;
}

std::string list_of(std::vector<std::string> items) {
  constexpr std::size_t kShown = 20;
  if (items.size() > kShown) {
    items.resize(kShown);
    items.emplace_back("...");
  }
  return items.empty() ? "none" : join(items, ", ");
}

Judgement judge_changes(const std::vector<std::string>& patterns, bool must_change,
                        const Attempt& attempt) {
  std::vector<std::string> all;
  all.reserve(attempt.changes.size());
  for (const Change& change : attempt.changes) all.push_back(change.path);
  for (const std::string& given : patterns) {
    const std::string pattern = pattern_in(attempt.workspace, given);
    const auto found = std::ranges::find_if(all, [&](const std::string& path) {
      return pattern == "." || matches_glob(pattern, path);
    });
    if (must_change && found == all.end())
      return passes_if(false, quote(given) + " did not change; changed: " + list_of(all));
    if (!must_change && found != all.end()) return passes_if(false, quote(*found) + " changed");
  }
  return passes_if(true, "changed: " + list_of(all));
}

Check files_check(const Setting& subject, bool must_change) {
  const std::vector<std::string> patterns = subject.text_or_texts();
  if (patterns.empty()) subject.refuse("it is empty");
  // Where the workspace is, only an attempt will tell.
  for (const std::string& given : patterns) subject.checking([&] { pattern_in("/", given); });
  return {.label = (must_change ? "changes " : "does not change ") + join(patterns, ", "),
          .find =
              [=](const Evidence& evidence) {
                return judge_changes(patterns, must_change, *evidence.attempt);
              },
          .needs_sandbox = true,
          .changed_files = must_change ? patterns : std::vector<std::string>(),
          .unchanged_files = must_change ? std::vector<std::string>() : patterns};
}

Check read_reply(const Setting& table, const Setting& subject) {
  const Matcher matcher(subject);
  const std::size_t number =
      table["turn"] ? static_cast<std::size_t>(table["turn"].integer(1, kMost)) : 0;
  const auto find = [=](const Evidence& evidence) {
    std::vector<const Turn*> ends;
    for (const Turn& turn : evidence.attempt->turns) {
      if (turn.status != TurnStatus::waiting) ends.push_back(&turn);
    }
    const bool is_missing = ends.empty() || number > ends.size();
    if (is_missing && evidence.attempt->ended_by != Ending::none)
      return passes_if(false, "the agent did not get to give that reply");
    if (is_missing)
      fail(ErrorCode::invalid_input, "the attempt has no turn " + std::to_string(number));
    const std::string reply = (number == 0 ? ends.back() : ends[number - 1])->reply();
    const std::string objection = matcher.objection_to(reply);
    return passes_if(objection.empty(),
                     "the reply " + (objection.empty() ? "does" : objection) +
                         (trimmed(reply).empty() ? "" : "\n" + excerpt(reply, kLongestReply)));
  };
  return {"the reply " + (number == 0 ? "" : "to turn " + std::to_string(number) + " ") +
              matcher.describe(),
          find};
}

Check on_reports(std::string label, std::function<Judgement(const Evidence&)> find,
                 std::vector<std::string> tools = {}) {
  return {.label = std::move(label),
          .find = std::move(find),
          .needs_reports = true,
          .tools = std::move(tools)};
}

/// An agent that was cut off before its model had answered once has used nothing, and so has
/// one that has no model.
bool lacks_usage(const Attempt& attempt) {
  return attempt.usage().total_tokens() == 0 && attempt.ended_by == Ending::none &&
         attempt.agent != "oracle" && attempt.agent != "nop";
}

std::vector<const Event*> calls_of(const Evidence& evidence) {
  std::vector<const Event*> calls;
  for (const Turn& turn : evidence.attempt->turns) {
    for (const Event& event : turn.events) {
      if (event.type == Event::Type::operation_started) calls.push_back(&event);
    }
  }
  return calls;
}

bool is_call_of(const Event& call, const std::string& tool) {
  return to_string(call.tool) == tool || matches_glob(tool, call.name);
}

std::string names_of(const std::vector<const Event*>& calls) {
  std::vector<std::string> names;
  names.reserve(calls.size());
  for (const Event* call : calls) names.push_back(call->name);
  return "calls: " + list_of(names);
}

/// Its values, a line each, so that a pattern need not know how JSON escapes them.
std::string input_as_text(const Event& call) {
  const Json input = Json::parse(call.input);
  std::vector<std::string> values;
  for (const auto& [key, value] : input.members()) values.push_back(value.display());
  return input.is_object() ? join(values, "\n") : input.display();
}

Check calls_check(const Setting& table, const Setting& subject, std::uint64_t least,
                  std::uint64_t most) {
  const std::string tool = some_text(subject);
  const Matcher input(table["input"]);
  const auto find = [=](const Evidence& evidence) {
    const auto calls = calls_of(evidence);
    const auto count =
        static_cast<std::uint64_t>(std::ranges::count_if(calls, [&](const Event* call) {
          return is_call_of(*call, tool) && input.objection_to(input_as_text(*call)).empty();
        }));
    return passes_if(count >= least && count <= most,
                     std::to_string(count) + " such; " + names_of(calls));
  };
  std::string label = (most == 0 ? "does not call " : "calls ") + tool;
  if (table["input"]) label += " with input that " + input.describe();
  const std::string upto = most == kMost ? " or more" : " to " + std::to_string(most);
  if (most != 0 && (least != 1 || most != kMost))
    label += ", " + std::to_string(least) + (least == most ? "" : upto) + " times";
  return on_reports(label, find, {tool});
}

Check read_called_tool(const Setting& table, const Setting& subject) {
  if (table["count"] && (table["min"] || table["max"]))
    table["count"].refuse("it goes with neither `min` nor `max`");
  const std::uint64_t most = count_in(table["count"], count_in(table["max"], kMost));
  const std::uint64_t least =
      count_in(table["count"], count_in(table["min"], table["max"] ? 0 : 1));
  if (least > most) table["min"].refuse("it is more than `max`");
  return calls_check(table, subject, least, most);
}

Check read_tool_order(const Setting& /*table*/, const Setting& subject) {
  const std::vector<std::string> order = subject.texts();
  if (order.empty()) subject.refuse("it is empty");
  const auto find = [=](const Evidence& evidence) {
    const auto calls = calls_of(evidence);
    auto next = order.begin();
    for (const Event* call : calls) {
      if (next != order.end() && is_call_of(*call, *next)) ++next;
    }
    return passes_if(next == order.end(), names_of(calls));
  };
  return on_reports("calls " + join(order, ", then "), find, order);
}

Check read_max_tool_calls(const Setting& /*table*/, const Setting& subject) {
  const std::uint64_t most = count_in(subject);
  return on_reports("at most " + std::to_string(most) + " tool calls",
                    [=](const Evidence& evidence) {
                      const auto calls = calls_of(evidence);
                      return passes_if(calls.size() <= most,
                                       std::to_string(calls.size()) + " " + names_of(calls));
                    });
}

Check read_loaded_skill(const Setting& /*table*/, const Setting& subject) {
  const std::string wanted = some_text(subject);
  return on_reports("loads the skill " + wanted, [=](const Evidence& evidence) {
    const std::vector<std::string>& loaded = evidence.attempt->skills_loaded;
    // claude-code calls a plugin's PLUGIN:NAME.
    const auto is_it = [&](const std::string& name) {
      return name == wanted ||
             agents::skill_name_from(split(name, ':').back()) == agents::skill_name_from(wanted);
    };
    return passes_if(std::ranges::any_of(loaded, is_it), "loaded: " + list_of(loaded));
  });
}

Check read_max_tokens(const Setting& /*table*/, const Setting& subject) {
  const std::uint64_t most = count_in(subject);
  return on_reports("at most " + std::to_string(most) + " tokens", [=](const Evidence& evidence) {
    const std::uint64_t used = evidence.attempt->usage().total_tokens();
    if (lacks_usage(*evidence.attempt)) fail(ErrorCode::unsupported, "the agent reported no usage");
    return passes_if(used <= most, "it used " + std::to_string(used));
  });
}

Check read_max_cost(const Setting& /*table*/, const Setting& subject) {
  const double most = subject.number(0, 1e6);
  Check check = on_reports("at most $" + Json(most).dump(), [=](const Evidence& evidence) {
    const TokenUsage usage = evidence.attempt->usage();
    const bool is_unknown = !usage.cost_usd && usage.total_tokens() > 0;
    if (is_unknown && evidence.attempt->ended_by != Ending::none)
      return passes_if(false, "the agent was cut off before it reported its cost");
    if (is_unknown || lacks_usage(*evidence.attempt))
      fail(ErrorCode::unsupported,
           "its cost is unknown; the agent must report usage, and the experiment have `prices`");
    const double cost = usage.cost_usd.value_or(0);
    return passes_if(cost <= most, "it cost $" + std::to_string(cost));
  });
  check.needs_cost = true;
  return check;
}

Check read_judge(const Setting& table, const Setting& subject) {
  const std::string question = some_text(subject);
  return {.label = question,
          .find = [=](const Evidence& evidence) { return evidence.judge(question); },
          .passes_at = table["at_least"] ? table["at_least"].number(0, 1) : kJudgePassesAt,
          .question = question};
}

}  // namespace

const std::vector<CheckKind>& check_kinds() {
  static const std::vector<CheckKind> kinds{
      {"run", {"status", "output", "timeout", "junit", "must_pass"}, read_run_check},
      {"file_changed",
       {},
       [](const Setting&, const Setting& subject) { return files_check(subject, true); }},
      {"file_unchanged",
       {},
       [](const Setting&, const Setting& subject) { return files_check(subject, false); }},
      {"reply", {"turn"}, read_reply},
      {"called_tool", {"input", "count", "min", "max"}, read_called_tool},
      {"not_called_tool",
       {"input"},
       [](const Setting& table, const Setting& subject) {
         return calls_check(table, subject, 0, 0);
       }},
      {"tool_order", {}, read_tool_order},
      {"max_tool_calls", {}, read_max_tool_calls},
      {"loaded_skill", {}, read_loaded_skill},
      {"max_tokens", {}, read_max_tokens},
      {"max_cost", {}, read_max_cost},
      {"judge", {"at_least"}, read_judge},
  };
  return kinds;
}

}  // namespace sandfork::evals
