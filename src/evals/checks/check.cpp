#include "evals/checks/check.hpp"

#include <algorithm>

#include "agents/core/front_matter.hpp"
#include "base/errors.hpp"
#include "base/json/json.hpp"
#include "base/text/strings.hpp"
#include "evals/core/excerpt.hpp"
#include "evals/core/fault_attribution.hpp"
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

template <bool must_change>
Check read_files(const Setting& /*table*/, const Setting& subject) {
  const std::vector<std::string> patterns = subject.text_or_texts();
  if (patterns.empty()) subject.refuse("it is empty");
  // The workspace's path is not known until there is a sandbox, so the root takes its place.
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
    if (is_missing) fail_input("the attempt has no turn " + std::to_string(number));
    const std::string reply = (number == 0 ? ends.back() : ends[number - 1])->reply();
    const std::string problem = matcher.problem_in(reply);
    return passes_if(problem.empty(),
                     "the reply " + (problem.empty() ? "does" : problem) +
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

/// Whether the agent failed to report usage. Zero is a true figure for an agent that has no model,
/// or that was cut off before its model's first answer.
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

std::string list_calls(const std::vector<const Event*>& calls) {
  std::vector<std::string> names;
  names.reserve(calls.size());
  for (const Event* call : calls) names.push_back(call->name);
  return "calls: " + list_of(names);
}

/// Puts each value of the input on a line, so that a pattern need not know JSON's escapes.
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
          return is_call_of(*call, tool) && input.problem_in(input_as_text(*call)).empty();
        }));
    return passes_if(count >= least && count <= most,
                     std::to_string(count) + " such; " + list_calls(calls));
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

Check read_not_called_tool(const Setting& table, const Setting& subject) {
  return calls_check(table, subject, 0, 0);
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
    return passes_if(next == order.end(), list_calls(calls));
  };
  return on_reports("calls " + join(order, ", then "), find, order);
}

Check read_max_tool_calls(const Setting& /*table*/, const Setting& subject) {
  const std::uint64_t most = count_in(subject);
  return on_reports("at most " + std::to_string(most) + " tool calls",
                    [=](const Evidence& evidence) {
                      const auto calls = calls_of(evidence);
                      return passes_if(calls.size() <= most,
                                       std::to_string(calls.size()) + " " + list_calls(calls));
                    });
}

Check read_loaded_skill(const Setting& /*table*/, const Setting& subject) {
  const std::string wanted = some_text(subject);
  return on_reports("loads the skill " + wanted, [=](const Evidence& evidence) {
    const std::vector<std::string>& loaded = evidence.attempt->skills_loaded;
    // claude-code names a plugin's skill PLUGIN:NAME.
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

struct CheckKind {
  /// The key that makes a table this kind of check, and the other keys that the kind accepts.
  std::string key;
  std::vector<std::string> options;
  /// `subject` is the value of `key`.
  Check (*read)(const environments::Setting& table, const environments::Setting& subject);
};

/// To add a kind of check, write its `read_` function above and add a row here.
const std::vector<CheckKind>& check_kinds() {
  static const std::vector<CheckKind> kinds{
      {"run", {"status", "output", "timeout", "junit", "must_pass"}, read_run_check},
      {"file_changed", {}, read_files<true>},
      {"file_unchanged", {}, read_files<false>},
      {"reply", {"turn"}, read_reply},
      {"called_tool", {"input", "count", "min", "max"}, read_called_tool},
      {"not_called_tool", {"input"}, read_not_called_tool},
      {"tool_order", {}, read_tool_order},
      {"max_tool_calls", {}, read_max_tool_calls},
      {"loaded_skill", {}, read_loaded_skill},
      {"max_tokens", {}, read_max_tokens},
      {"max_cost", {}, read_max_cost},
      {"judge", {"at_least"}, read_judge},
  };
  return kinds;
}

}  // namespace

Check Check::read(const Setting& table) {
  const std::vector<CheckKind>& kinds = check_kinds();
  std::vector<std::string> names;
  std::vector<std::string> all_keys{"label", "gate", "weight"};
  const std::vector<std::string> shared_keys = all_keys;
  const CheckKind* kind = nullptr;
  for (const CheckKind& each : kinds) {
    names.push_back(each.key);
    all_keys.push_back(each.key);
    for (const std::string& option : each.options) {
      if (std::ranges::count(all_keys, option) == 0) all_keys.push_back(option);
    }
    if (!table[each.key]) continue;
    if (kind != nullptr)
      table[each.key].refuse("a check has one subject, and this one has `" + kind->key +
                             "`; start another [[check]]");
    kind = &each;
  }
  table.allow_only(all_keys);
  if (kind == nullptr) table.refuse("it needs one of " + join(names, ", "));
  for (const std::string& key : table.keys()) {
    if (key != kind->key &&
        std::ranges::count(kind->options, key) + std::ranges::count(shared_keys, key) == 0)
      table[key].refuse("it does not go with `" + kind->key + "`");
  }

  Check check = kind->read(table, table[kind->key]);
  if (table["label"]) check.label = table["label"].text();
  const bool is_gate = table["gate"] ? table["gate"].boolean() : !table["weight"];
  if (is_gate && table["weight"]) table["weight"].refuse("a gate has no weight");
  if (!is_gate) check.weight = table["weight"] ? table["weight"].number(0.001, 1e6) : 1;
  return check;
}

CheckResult Check::make(const Evidence& evidence, std::exception_ptr* breakdown) const {
  CheckResult result{.label = label, .weight = weight, .question = question};
  try {
    Judgement found = find(evidence);
    result.verdict = found.score >= passes_at ? Verdict::passed : Verdict::failed;
    result.score = found.score;
    result.reason = std::move(found.reason);
    result.out = std::move(found.out);
    result.err = std::move(found.err);
    if (found.is_exhausted && breakdown != nullptr && !*breakdown)
      *breakdown = std::make_exception_ptr(LateFault(
          "the check " + quote(label) + " failed: " + result.reason, LateFault::Kind::hang));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    result.reason = error.what();
    if (needs_sandbox && breakdown != nullptr) *breakdown = std::current_exception();
  }
  return result;
}

std::string pattern_in(const std::filesystem::path& workspace, const std::string& given) {
  std::filesystem::path pattern = std::filesystem::path(given).lexically_normal();
  if (pattern.is_absolute()) pattern = pattern.lexically_relative(workspace);
  if (!pattern.has_filename()) pattern = pattern.parent_path();
  if (pattern.empty() || *pattern.begin() == "..")
    fail_input(quote(given) + " is outside the workspace");
  if (is_left_out_of_diffs(pattern))
    fail_input("changes in .git and __pycache__ are not recorded; use `run`");
  return pattern;
}

}  // namespace sandfork::evals
