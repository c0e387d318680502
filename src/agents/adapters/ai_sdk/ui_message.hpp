#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "agents/core/make_event.hpp"

namespace sandfork::agents {

/// An assistant's message, built from chunks as the client of the AI SDK's versions 6 and 7 builds
/// it, since the server wants it back. A `reset-step` chunk can take back all of the current step,
/// so the events of a step are emitted only when the next one starts or the stream ends.
class UiMessage {
 public:
  /// With answers, the stream carries on with the message of `history` that asked for them.
  UiMessage(std::vector<Json> history, const std::vector<Answer>& answers, Emit emit);

  /// Returns false for a chunk that the protocol does not have. Throws `TurnEnded` for one that
  /// refers to a part that has not begun, as the SDK's client does.
  bool add(const Json& chunk);
  /// At the end of the stream, however it ended: emits the events that were held back.
  void finish();

  std::string id() const { return head_["id"].text(); }
  /// The whole chat, with this message as far as the SDK's client would have stored it.
  std::vector<Json> history() const;
  bool is_waiting() const;

 private:
  using Fields = std::map<std::string, Json>;

  struct Part {
    Json operator[](const std::string& key) const;
    Json json() const;

    Fields fields{};
    /// These two grow with the chunks, so they are kept out of `fields`, whose values are
    /// immutable.
    std::optional<std::string> text{};
    std::map<std::string, std::vector<Json>> lists{};
  };

  /// Without an event, it stands for the text of its part, which may still be growing.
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
  void store();
  void release(bool is_end);
  std::size_t step_start() const { return steps_.empty() ? 0 : steps_.back() + 1; }
  std::optional<std::size_t> call_in_step(const std::string& id, std::optional<bool> dynamic);
  std::size_t call_of(const Json& chunk);

  std::vector<Json> history_;
  Emit emit_;
  Json head_;
  /// Of the message that this one carries on, unless that was the last. It then keeps its place.
  Json replaced_id_;
  std::vector<Part> parts_;
  /// How many parts the client has stored. It stores nothing at some chunks, such as `start-step`.
  std::optional<std::size_t> stored_;
  std::size_t copied_bytes_ = 0;
  std::deque<HeldEvent> held_;

  /// Indexes into `parts_`: of each step's start, of the texts that have no end yet, of the calls
  /// with an id, of the call that has an approval, and of the data of a type and an id.
  std::vector<std::size_t> steps_;
  std::map<std::string, std::size_t> open_texts_;
  std::map<std::string, std::vector<std::size_t>> calls_;
  std::map<std::string, std::size_t> approvals_;
  std::map<std::string, std::size_t> data_;
};

}  // namespace sandfork::agents
