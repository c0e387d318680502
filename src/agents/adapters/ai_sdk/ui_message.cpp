#include "agents/adapters/ai_sdk/ui_message.hpp"

#include <algorithm>
#include <ranges>

#include "base/ids.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

using Fields = std::map<std::string, Json>;

Fields fields_of(const Json& object) {
  const std::vector<Json::Member> members = object.members();
  return {members.begin(), members.end()};
}

Json object_of(const Fields& fields) { return Json::object({fields.begin(), fields.end()}); }

/// Copies each of the named members that the object has, even if its value is null.
void copy_members(const Json& object, std::initializer_list<std::string_view> keys, Fields& to) {
  for (auto& [key, value] : object.members()) {
    if (std::ranges::count(keys, key) != 0) to[key] = std::move(value);
  }
}

void set_unless_null(Fields& fields, const std::string& key, const Json& value) {
  if (!value.is_null()) fields[key] = value;
}

// NOLINTNEXTLINE(misc-no-recursion): `Json::parse` limits the depth.
Json merged(const Json& base, const Json& over) {
  if (!base.is_object() || !over.is_object()) return over;
  std::vector<Json::Member> members = over.members();
  for (auto& [key, value] : members) value = merged(base[key], value);
  return base.with(members);
}

template <class Part>
std::string tool_name_of(const Part& part) {
  const std::string prefix = "tool-";
  return part["type"].text().starts_with(prefix) ? part["type"].text().substr(prefix.size())
                                                 : part["toolName"].text();
}

template <class Part>
std::string data_key_of(const Part& part) {
  return Json::array({part["type"], part["id"]}).dump();
}

/// Sets a tool call's state, and clears the fields that belonged to its previous state.
void set_state(Fields& call, const std::string& state, const Json& chunk) {
  call["state"] = state;
  for (const char* key : {"output", "errorText", "rawInput", "inputEncoding", "preliminary"})
    call.erase(key);
  copy_members(chunk, {"toolMetadata", "providerExecuted"}, call);
  set_unless_null(call,
                  state.starts_with("output-") ? "resultProviderMetadata" : "callProviderMetadata",
                  chunk["providerMetadata"]);
}

[[noreturn]] void fail_orphan(const Json& chunk, const Json& id) {
  throw TurnEnded(Ending::crash, "the server sent a " + quote(chunk["type"].text()) +
                                     " chunk for " + quote(id.text()) + ", which has not begun");
}

bool asks_for(const Json& part, const Answer& answer) {
  return part["state"] == "approval-requested" && part["approval"]["id"] == answer.id;
}

/// Records an answer in `history`, and returns the message that asked for it.
Json give_answer(std::vector<Json>& history, const Answer& answer) {
  for (Json& message : std::views::reverse(history)) {
    std::vector<Json> parts = message["parts"].items();
    const auto part =
        std::ranges::find_if(parts, [&](auto& each) { return asks_for(each, answer); });
    if (part == parts.end()) continue;
    const Json approval = (*part)["approval"].with({{"approved", answer.text == kApprove}});
    *part = part->with({{"state", "approval-responded"}, {"approval", approval}});
    return message = message.with({{"parts", parts}});
  }
  fail(ErrorCode::conflict, "no tool call is waiting for the approval " + quote(answer.id));
}

}  // namespace

Json UiMessage::Part::operator[](const std::string& key) const {
  const auto found = fields.find(key);
  return found == fields.end() ? Json() : found->second;
}

Json UiMessage::Part::json() const {
  Fields all = fields;
  for (const auto& [key, items] : lists) all[key] = items;
  if (text && !all.contains("toolCallId")) {
    all["text"] = *text;
  } else if (text) {
    // The SDK's client would repair JSON that is cut off. A server ignores such a call.
    all["rawInput"] = *text;
    set_unless_null(all, "input", (*this)["inputEncoding"] == "text" ? *text : Json::parse(*text));
  }
  return object_of(all);
}

UiMessage::UiMessage(std::vector<Json> history, const std::vector<Answer>& answers, Emit emit)
    : history_(std::move(history)),
      emit_(std::move(emit)),
      head_(Json::object({{"id", random_id("msg")}, {"role", "assistant"}})) {
  for (const Answer& answer : answers) head_ = give_answer(history_, answer);
  if (!answers.empty() && head_["id"] != history_.back()["id"]) replaced_id_ = head_["id"];
  for (const Json& part : head_["parts"].items()) push(fields_of(part));
  head_ = head_.with({{"parts", Json()}}).compact();
}

std::vector<Json> UiMessage::history() const {
  std::vector<Json> history = history_;
  if (!stored_) return history;
  std::vector<Json> parts;
  for (const Part& part : parts_ | std::views::take(*stored_)) parts.push_back(part.json());
  const auto id_of = [](const Json& message) { return message["id"]; };
  auto same = std::ranges::find(history.rbegin(), history.rend(), head_["id"], id_of);
  if (same == history.rend())
    same = std::ranges::find(history.rbegin(), history.rend(), replaced_id_, id_of);
  (same == history.rend() ? history.emplace_back() : *same) = head_.with({{"parts", parts}});
  return history;
}

bool UiMessage::is_waiting() const {
  return std::ranges::any_of(
      parts_, [](const Part& part) { return part["state"] == "approval-requested"; });
}

bool UiMessage::add(const Json& chunk) {
  const std::string type = chunk["type"].text();
  if (add_control(type, chunk)) return true;
  if (!add_content(type, chunk)) return false;
  store();
  return true;
}

bool UiMessage::add_control(const std::string& type, const Json& chunk) {
  if (type == "start" || type == "finish" || type == "message-metadata") {
    if (type == "start" && chunk["messageId"].is_text()) rename(chunk["messageId"]);
    if (chunk["messageMetadata"].is_null()) return true;
    head_ = head_.with({{"metadata", merged(head_["metadata"], chunk["messageMetadata"])}});
    store();
  } else if (type == "start-step") {
    release(false);
    push({{"type", "step-start"}});
  } else if (type == "finish-step") {
    finish_step(chunk);
  } else if (type == "reset-step") {
    reset_step();
  } else {
    return type == "error" || type == "abort" ||
           (type.starts_with("data-") && chunk["transient"].is_true());
  }
  return true;
}

bool UiMessage::add_content(const std::string& type, const Json& chunk) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> types) {
    return std::ranges::count(types, type) != 0;
  };
  if (is_one_of({"text-start", "text-delta", "text-end", "reasoning-start", "reasoning-delta",
                 "reasoning-end"})) {
    add_text(type, chunk);
  } else if (is_one_of({"tool-input-start", "tool-input-available", "tool-input-error"})) {
    add_tool_input(type, chunk);
  } else if (type == "tool-input-delta") {
    add_tool_input_delta(chunk);
  } else if (is_one_of({"tool-output-available", "tool-output-error", "tool-output-denied"})) {
    add_tool_output(type, chunk);
  } else if (type == "tool-approval-request") {
    add_approval_request(chunk);
  } else if (type == "tool-approval-response") {
    add_approval_response(chunk);
  } else if (is_one_of({"file", "reasoning-file", "source-url", "source-document", "custom"})) {
    Fields fields;
    copy_members(
        chunk,
        {"type", "url", "mediaType", "filename", "sourceId", "title", "kind", "providerMetadata"},
        fields);
    push(std::move(fields));
  } else if (type == "steering-message") {
    held_.push_back(
        {push({{"type", type}, {"id", chunk["id"]}, {"parts", chunk["parts"]}}),
         Event{Event::Type::message, text_of_content(chunk["parts"]), Event::Role::user}});
  } else if (type.starts_with("data-")) {
    add_data(chunk);
  } else {
    return false;
  }
  return true;
}

void UiMessage::add_text(const std::string& type, const Json& chunk) {
  const std::string kind = type.substr(0, type.find('-'));
  const std::string key = kind + " " + chunk["id"].text();
  if (type.ends_with("-start")) {
    held_.push_back({open_texts_[key] = push({{"type", kind}, {"state", "streaming"}})});
    parts_.back().text = "";
    if (kind == "reasoning") parts_.back().fields["id"] = chunk["id"];
  }
  const auto open = open_texts_.find(key);
  if (open == open_texts_.end()) fail_orphan(chunk, chunk["id"]);
  Part& part = parts_[open->second];
  set_unless_null(part.fields, "providerMetadata", chunk["providerMetadata"]);
  if (part.text) *part.text += chunk["delta"].text();
  if (!type.ends_with("-end")) return;
  part.fields["state"] = "done";
  set_unless_null(part.fields, "citations", chunk["citations"]);
  open_texts_.erase(open);
}

void UiMessage::add_data(const Json& chunk) {
  const auto same = data_.find(data_key_of(chunk));
  if (same == data_.end())
    push(fields_of(chunk));
  else
    parts_[same->second].fields["data"] = chunk["data"];
}

void UiMessage::add_tool_input(const std::string& type, const Json& chunk) {
  const std::string id = chunk["toolCallId"].text();
  const bool is_error = type == "tool-input-error";
  const bool is_dynamic = chunk["dynamic"].is_true();
  const auto found = call_in_step(id, is_error ? std::nullopt : std::optional(is_dynamic));
  const std::size_t index =
      found ? *found : push({{"type", is_dynamic ? "dynamic-tool" : "tool-"}, {"toolCallId", id}});
  Part& part = parts_[index];
  if (part["type"] == "dynamic-tool")
    part.fields["toolName"] = chunk["toolName"];
  else
    part.fields["type"] = "tool-" + chunk["toolName"].text();
  part.text.reset();
  part.fields.erase("input");
  if (type == "tool-input-start") {
    set_state(part.fields, "input-streaming", chunk);
    copy_members(chunk, {"title", "inputEncoding"}, part.fields);
    return;
  }
  // For an invalid call, version 6 has the input in `rawInput`. Its server reads `input` too.
  set_state(part.fields, is_error ? "output-error" : "input-available", chunk);
  copy_members(chunk, {"input", is_error ? "errorText" : "title"}, part.fields);
  held_.push_back({index, tool_call(id, tool_name_of(part), chunk["input"])});
  if (is_error)
    held_.push_back({index, tool_result(id, chunk["errorText"].text(), Event::Outcome::failed)});
}

void UiMessage::add_tool_input_delta(const Json& chunk) {
  Part& part = parts_[call_of(chunk)];
  if (part["state"] != "input-streaming") return;
  (part.text ? *part.text : part.text.emplace()) += chunk["inputTextDelta"].text();
}

void UiMessage::add_tool_output(const std::string& type, const Json& chunk) {
  using enum Event::Outcome;
  const std::string id = chunk["toolCallId"].text();
  const std::size_t index = call_of(chunk);
  Part& part = parts_[index];
  const bool had_failed = part["state"] == "output-error";
  if (part.text) part = {fields_of(part.json())};
  if (type == "tool-output-denied") {
    part.fields["state"] = "output-denied";
    held_.push_back({index, tool_result(id, part["approval"]["reason"].text(), rejected)});
  } else if (type == "tool-output-available") {
    set_state(part.fields, "output-available", chunk);
    copy_members(chunk, {"output", "preliminary"}, part.fields);
    if (!chunk["preliminary"].is_true())
      held_.push_back({index, tool_result(id, chunk["output"].display(), completed)});
  } else {
    const Json raw_input = part["type"] == "dynamic-tool" ? Json() : part["rawInput"];
    set_state(part.fields, "output-error", chunk);
    set_unless_null(part.fields, "rawInput", raw_input);
    part.fields["errorText"] = chunk["errorText"];
    // An invalid call is reported twice: as an error in its input, and as one in its output.
    if (!had_failed) held_.push_back({index, tool_result(id, chunk["errorText"].text(), failed)});
  }
}

void UiMessage::add_approval_request(const Json& chunk) {
  Fields approval{{"id", chunk["approvalId"]}};
  copy_members(chunk, {"inputSchemaInput", "signature"}, approval);
  set_unless_null(approval, "descriptor", chunk["approvalDescriptor"]);
  set_unless_null(approval, "requestReason", chunk["reason"]);
  if (chunk["isAutomatic"].is_true()) approval["isAutomatic"] = true;
  const std::size_t index = call_of(chunk);
  parts_[index].fields["state"] = "approval-requested";
  parts_[index].fields["approval"] = object_of(approval);
  approvals_.try_emplace(chunk["approvalId"].text(), index);
}

void UiMessage::add_approval_response(const Json& chunk) {
  const auto found = approvals_.find(chunk["approvalId"].text());
  if (found == approvals_.end() || found->second >= parts_.size() ||
      parts_[found->second]["approval"]["id"] != chunk["approvalId"])
    fail_orphan(chunk, chunk["approvalId"]);
  Fields& call = parts_[found->second].fields;
  Fields approval = fields_of(call["approval"]);
  copy_members(chunk, {"approved", "reason"}, approval);
  call["state"] = "approval-responded";
  call["approval"] = object_of(approval);
  copy_members(chunk, {"providerExecuted"}, call);
  set_unless_null(call, "callProviderMetadata", chunk["providerMetadata"]);
}

/// The SDK's client finds a message by its id, so what it has stored stays under the old id.
void UiMessage::rename(const Json& id) {
  if (stored_ && id != head_["id"]) {
    history_ = history();
    copied_bytes_ += Json(history_).dump().size();
    if (copied_bytes_ > kMaxTurnBytes) fail_too_much_output();
  }
  head_ = head_.with({{"id", id}});
  store();
}

/// A `step-start` part lists the calls that outlast its step, and those that ended late in it.
void UiMessage::finish_step(const Json& chunk) {
  const auto append = [this](std::size_t step, const char* key, const std::vector<Json>& items) {
    Part& part = parts_[step];
    std::vector<Json>& list = part.lists.try_emplace(key, part[key].items()).first->second;
    list.insert(list.end(), items.begin(), items.end());
  };
  const Json running = chunk["runningToolResults"];
  const Json late = chunk["lateToolCallIds"];
  for (const Json& result : running.items()) {
    const std::vector<std::size_t>& calls = calls_[result["toolCallId"].text()];
    const auto next_step = std::ranges::lower_bound(steps_, calls.empty() ? 0 : calls.back());
    if (next_step != steps_.begin()) append(*std::prev(next_step), "runningToolResults", {result});
  }
  if (late.is_array() && !steps_.empty()) append(steps_.back(), "lateToolCallIds", late.items());
  if (running.is_array() || late.is_array()) store();
}

void UiMessage::reset_step() {
  const std::size_t start = step_start();
  open_texts_.clear();
  if (start == parts_.size()) return;
  for (; parts_.size() > start; parts_.pop_back()) {
    const Part& part = parts_.back();
    if (part["type"].text().starts_with("data-"))
      data_.erase(data_key_of(part));
    else if (part["toolCallId"].is_text())
      calls_[part["toolCallId"].text()].pop_back();
    approvals_.erase(part["approval"]["id"].text());
  }
  std::erase_if(held_, [&](const HeldEvent& held) { return held.part >= start; });
  store();
}

std::size_t UiMessage::push(Fields fields) {
  const std::size_t index = parts_.size();
  const Part& part = parts_.emplace_back(Part{std::move(fields)});
  if (part["type"] == "step-start") steps_.push_back(index);
  if (part["type"].text().starts_with("data-")) {
    if (!part["id"].is_null()) data_.try_emplace(data_key_of(part), index);
  } else if (part["toolCallId"].is_text()) {
    calls_[part["toolCallId"].text()].push_back(index);
    if (part["approval"].is_object()) approvals_.try_emplace(part["approval"]["id"].text(), index);
  }
  return index;
}

/// Finds the first call with that id in the current step. Some models reuse ids in each step.
std::optional<std::size_t> UiMessage::call_in_step(const std::string& id,
                                                   std::optional<bool> dynamic) {
  const std::vector<std::size_t>& calls = calls_[id];
  const auto found = std::find_if(
      std::ranges::lower_bound(calls, step_start()), calls.end(), [&](std::size_t index) {
        return !dynamic || *dynamic == (parts_[index]["type"] == "dynamic-tool");
      });
  return found == calls.end() ? std::nullopt : std::optional(*found);
}

std::size_t UiMessage::call_of(const Json& chunk) {
  const std::string id = chunk["toolCallId"].text();
  if (calls_[id].empty()) fail_orphan(chunk, id);
  return call_in_step(id, std::nullopt).value_or(calls_[id].back());
}

void UiMessage::release(bool is_end) {
  while (!held_.empty()) {
    const Part& part = parts_[held_.front().part];
    if (!is_end && part["state"] == "streaming" && !open_texts_.empty()) return;
    std::optional<Event> event = std::move(held_.front().event);
    held_.pop_front();
    if (event)
      emit_(std::move(*event));
    else if (part.text && !part.text->empty())
      emit_({part["type"] == "text" ? Event::Type::message : Event::Type::thinking, *part.text});
  }
}

void UiMessage::finish() {
  release(true);
  // Only at the end is it known which approvals the server has not settled by its own rules.
  for (const Part& part : parts_) {
    if (part["state"] == "approval-requested")
      emit_(approval_request(part["approval"]["id"].text(), tool_name_of(part), part["input"]));
  }
}

}  // namespace sandfork::agents
