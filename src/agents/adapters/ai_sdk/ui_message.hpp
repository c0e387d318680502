// Builds an assistant's message from streamed chunks exactly as the client of the AI SDK (versions
// 6 and 7) does, because the server expects the message back in the next request.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agents/core/events.hpp"

namespace sandfork::agents {

/// A `reset-step` chunk can undo the whole current step, so a step's events are emitted only when
/// the next step starts or the stream ends.
class UiMessage {
 public:
  /// If there are answers, the stream continues the message in `history` that asked for them.
  UiMessage(std::vector<Json> history, const std::vector<Answer>& answers, Emit emit);

  /// Returns false for a chunk that the protocol does not have. Throws `TurnEnded` for one that
  /// refers to a part that has not begun, as the SDK's client does.
  bool add(const Json& chunk);
  /// Emits the events that were held back. Call it at the end of the stream, however it ended.
  void finish();

  std::string id() const { return head_["id"].text(); }
  /// Returns the whole chat, with as much of this message as the SDK's client would have stored.
  std::vector<Json> history() const;
  bool is_waiting() const;

 private:
  using Fields = std::map<std::string, Json>;

  struct Part {
    Json operator[](const std::string& key) const;
    Json json() const;

    Fields fields{};
    /// `text` and `lists` grow with each chunk, so they are not in `fields`, which holds immutable
    /// values.
    std::optional<std::string> text{};
    std::map<std::string, std::vector<Json>> lists{};
  };

  /// If `event` is unset, the entry stands for the text of its part, which may still be growing.
  struct HeldEvent {
    std::size_t part = 0;
    std::optional<Event> event{};
  };

  bool add_control(const std::string& type, const Json& chunk);
  bool add_content(const std::string& type, const Json& chunk);
  void add_text(const std::string& type, const Json& chunk);
  void add_data(const Json& chunk);
  void add_tool_input(const std::string& type, const Json& chunk);
  void add_tool_input_delta(const Json& chunk);
  void add_tool_output(const std::string& type, const Json& chunk);
  void add_approval_request(const Json& chunk);
  void add_approval_response(const Json& chunk);
  void rename(const Json& id);
  void finish_step(const Json& chunk);
  void reset_step();

  std::size_t push(Fields fields);
  void store() { stored_ = parts_.size(); }
  void release(bool is_end);
  std::size_t step_start() const { return steps_.empty() ? 0 : steps_.back() + 1; }
  std::optional<std::size_t> call_in_step(const std::string& id, std::optional<bool> dynamic);
  std::size_t call_of(const Json& chunk);

  std::vector<Json> history_;
  Emit emit_;
  Json head_;
  /// The id of the message that this one continues and replaces, unless that was the last one.
  Json replaced_id_;
  std::vector<Part> parts_;
  /// How many parts the client has stored. It stores nothing at some chunks, such as `start-step`.
  std::optional<std::size_t> stored_;
  std::size_t copied_bytes_ = 0;
  std::deque<HeldEvent> held_;

  /// These hold indexes into `parts_`: the start of each step, the unfinished texts, the calls by
  /// their id, the calls by their approval's id, and the data parts by type and id.
  std::vector<std::size_t> steps_;
  std::map<std::string, std::size_t> open_texts_;
  std::map<std::string, std::vector<std::size_t>> calls_;
  std::map<std::string, std::size_t> approvals_;
  std::map<std::string, std::size_t> data_;
};

}  // namespace sandfork::agents
