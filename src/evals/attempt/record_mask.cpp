#include "evals/attempt/record_mask.hpp"

#include <algorithm>
#include <functional>
#include <ranges>

#include "api/values/variables.hpp"
#include "base/json/json.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "diff/patch.hpp"
#include "diff/workspace.hpp"

namespace sandfork::evals {
namespace {

constexpr std::size_t kShortest = 8;
constexpr const char* kAsterisks = "********";

using Edit = std::function<std::string(const std::string&)>;

class TextEditor {
 public:
  TextEditor(Edit change, Edit change_patch)
      : change_(std::move(change)), change_patch_(std::move(change_patch)) {}

  void edit(Attempt& attempt) const {
    edit_all(attempt.reason, attempt.left_out_of_patch, attempt.setup_output);
    edit_patch(attempt.patch);
    edit_patch(attempt.ignored_patch);
    for (std::string& flag : attempt.flags) edit_all(flag);
    for (std::string& reason : attempt.retried) edit_all(reason);
    for (Change& change : attempt.changes) {
      edit_all(change.path);
      edit_patch(change.patch);
    }
    for (SavedTurn& turn : attempt.turns) edit(turn);
    for (CheckResult& check : attempt.checks) {
      edit_all(check.label, check.reason, check.question, check.out, check.err);
      for (std::string& path : check.outside_changes) edit_all(path);
    }
  }

  void edit(Event& event) const {
    edit_all(event.text);
    edit_json(event.input);
    for (std::string& option : event.options) edit_all(option);
  }

  /// Edits the decoded strings, because JSON can escape a text in many ways and must stay valid.
  void edit_json(std::string& text) const {
    const Json json = Json::parse(text);
    if (!json.is_object() && !json.is_array()) {
      edit_all(text);
    } else if (const Json edited = json.with_texts(change_); edited != json) {
      text = edited.dump();
    }
  }

 private:
  template <class... Texts>
  void edit_all(Texts&... texts) const {
    ((texts = change_(texts)), ...);
  }

  void edit_patch(std::string& patch) const { patch = change_patch_(patch); }

  void edit(SavedTurn& turn) const {
    edit_all(turn.err);
    edit_patch(turn.patch);
    edit_json(turn.state);
    for (std::string& frame : turn.frames) edit_json(frame);
    for (Event& event : turn.events) edit(event);
    for (Span& span : turn.spans) {
      edit_all(span.name);
      for (auto& [key, value] : span.attributes) edit_all(value);
    }
  }

  Edit change_;
  Edit change_patch_;
};

TextEditor editor_for(const RecordMask& mask) {
  return {[&mask](const std::string& text) { return mask.applied_to(text); },
          [&mask](const std::string& patch) { return mask.applied_to_patch(patch); }};
}

/// A cut is where sandfork shortened a text. `...` or `[N bytes are left out here]` marks it.
constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kEndOfNote = " bytes are left out here]";

bool starts_with_cut(std::string_view text) {
  if (text.starts_with(kEllipsis)) return true;
  if (!text.starts_with(" [") && !text.starts_with("\n[")) return false;
  const std::size_t end = text.find_first_not_of("0123456789", 2);
  return end != std::string_view::npos && text.substr(end).starts_with(kEndOfNote);
}

bool ends_with_cut(std::string_view text) {
  return text.ends_with(kEllipsis) ||
         (!text.empty() && text.substr(0, text.size() - 1).ends_with(kEndOfNote));
}

/// Masks each start of `value` that stands just before a cut.
void mask_starts(std::string& text, std::string_view value) {
  for (std::size_t at = 0; (at = text.find(value.substr(0, kShortest), at)) != std::string::npos;
       ++at) {
    const std::string_view rest = std::string_view(text).substr(at);
    auto size = static_cast<std::size_t>(std::ranges::mismatch(rest, value).in1 - rest.begin());
    while (size >= kShortest && !starts_with_cut(rest.substr(size))) --size;
    if (size >= kShortest) text.replace(at, size, kAsterisks);
  }
}

/// Masks each end of `value` that stands just after a cut.
void mask_ends(std::string& text, std::string_view value) {
  const std::string_view last = value.substr(value.size() - kShortest);
  for (std::size_t at = 0; (at = text.find(last, at)) != std::string::npos; ++at) {
    const std::string_view head = std::string_view(text).substr(0, at + kShortest);
    auto size = static_cast<std::size_t>(
        std::ranges::mismatch(std::views::reverse(head), std::views::reverse(value)).in1 -
        head.rbegin());
    while (size >= kShortest && !ends_with_cut(head.substr(0, head.size() - size))) --size;
    if (size < kShortest) continue;
    at = head.size() - size;
    text.replace(at, size, kAsterisks);
  }
}

std::string escaped_for_json(const std::string& text) {
  const std::string quoted = Json(text).dump();
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace

RecordMask::RecordMask(const Experiment& experiment, const EnvironmentOptions& environment) {
  add_variables(experiment.masked_variables);
  add_host_env(environment.host_env, environment.env);
}

void RecordMask::add_variables(const std::vector<std::string>& names) {
  for (const std::string& name : names) add(name, environment_variable(name.c_str()).value_or(""));
}

void RecordMask::add_host_env(const Env& host_env, const Env& env) {
  for (const auto& [name, text] : host_env) {
    add_variables(variables_in(text));
    // A value that differs from the current one was read earlier, or by another process.
    if (env.contains(name) && env.at(name) != try_expand_variables(text)) add(name, env.at(name));
  }
}

void RecordMask::add(const std::string& name, const std::string& value) {
  const auto add_form = [&](const std::string& form, bool is_whole) {
    if (form.size() < kShortest ||
        std::ranges::count(substitutions_, form, &Substitution::value) > 0)
      return;
    substitutions_.push_back({form, kAsterisks + (is_whole ? "(" + name + ")" : ""), is_whole});
  };
  if (value.size() < kShortest) return;
  add_form(value, true);
  // A tool's output is often JSON, our messages escape control codes, and a patch puts a sign
  // before each line.
  add_form(escaped_for_json(value), false);
  add_form(printable(value), false);
  for (const std::string_view line : split(value, '\n'))
    add_form(std::string(trimmed(line)), false);
  std::ranges::sort(substitutions_, std::greater(),
                    [](const Substitution& each) { return each.value.size(); });
}

std::string RecordMask::without_values(std::string text) const {
  for (const Substitution& each : substitutions_)
    text = replace_all(std::move(text), each.value, each.mask);
  return text;
}

std::string RecordMask::applied_to(std::string text) const {
  text = without_values(std::move(text));
  for (const Substitution& each : substitutions_) {
    mask_starts(text, each.value);
    mask_ends(text, each.value);
  }
  return text;
}

// No text in a patch is shortened, so a part of a value that stands before `...` is the file's own.
std::string RecordMask::applied_to_patch(const std::string& patch) const {
  if (substitutions_.empty()) return patch;
  return without_values(diff::edit_binary_files(
      patch, diff::kLargestWorkspaceFile,
      [this](const std::string& content) { return without_values(content); }));
}

void RecordMask::apply(Attempt& attempt) const {
  if (!substitutions_.empty()) editor_for(*this).edit(attempt);
}

void RecordMask::apply(Event& event) const {
  if (!substitutions_.empty()) editor_for(*this).edit(event);
}

std::string RecordMask::applied_to_file(const std::string& name, const std::string& content) const {
  if (name.ends_with(".patch")) return applied_to_patch(content);
  if (substitutions_.empty() || !(name.ends_with(".json") || name.ends_with(".jsonl")))
    return applied_to(content);
  const TextEditor editor = editor_for(*this);
  std::vector<std::string> documents;
  for (const std::string_view each :
       name.ends_with(".jsonl") ? split(content, '\n') : std::vector<std::string_view>{content})
    editor.edit_json(documents.emplace_back(each));
  return join(documents, "\n");
}

OnProgress RecordMask::before(OnProgress tell) const {
  if (!tell || substitutions_.empty()) return tell;
  return [mask = *this, tell = std::move(tell)](const Progress& progress) {
    tell({progress.kind, mask.applied_to(progress.text)});
  };
}

void RecordMask::undo(Attempt& attempt) const {
  if (substitutions_.empty()) return;
  const Edit put_back = [this](std::string text) {
    for (const Substitution& each : substitutions_) {
      if (each.is_whole) text = replace_all(std::move(text), each.mask, each.value);
    }
    return text;
  };
  TextEditor(put_back, put_back).edit(attempt);
}

}  // namespace sandfork::evals
