#include "evals/checks/check.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "evals/checks/check_kinds.hpp"
#include "evals/core/blame.hpp"

namespace sandfork::evals {

using environments::Setting;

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
    fail(ErrorCode::invalid_input, quote(given) + " is outside the workspace");
  if (is_left_out_of_diffs(pattern))
    fail(ErrorCode::invalid_input, "changes in .git and __pycache__ are not recorded; use `run`");
  return pattern;
}

}  // namespace sandfork::evals
