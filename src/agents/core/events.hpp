// Builds the events that adapters emit, in one form for every agent, and gathers them into a turn.
#pragma once

#include <string>
#include <utility>

#include <sandfork/events.hpp>

#include "agents/core/turn_ending.hpp"
#include "base/errors.hpp"
#include "base/json/json.hpp"

namespace sandfork::agents {

using Emit = std::function<void(Event)>;

/// Maps any known agent's name for a tool, in upper or lower case, to the kind of tool.
Tool canonical_tool(const std::string& name);

Event tool_call(std::string id, std::string name, const Json& input);
Event tool_result(std::string id, std::string output, Event::Outcome outcome);
Event approval_request(std::string id, std::string tool, const Json& input);
/// Converts `{question, options: [{label}]}`, the form that claude-code and codex share.
Event question_request(std::string id, const Json& question);
inline Event::Outcome failed_if(bool is_failure) {
  return is_failure ? Event::Outcome::failed : Event::Outcome::completed;
}

/// Flattens content that is a text, or a list of blocks as in MCP and Anthropic's API.
std::string text_of_content(const Json& content);

/// Emits `skill_loaded` for each SKILL.md that a call read, for agents with no tool for skills.
void note_skills_read(const Json& input, const std::string& output, const Emit& emit);

inline constexpr std::size_t kMaxTurnBytes = std::size_t{64} << 20U;

[[noreturn]] inline void fail_too_much_output() {
  throw TurnEnded(Ending::output, "the agent wrote more than 64 MiB in one turn");
}

/// Gathers the events and frames of a turn, up to the limit on its size.
class TurnCollector {
 public:
  explicit TurnCollector(const OnEvent& on_event) : on_event_(&on_event) {}

  void add(Event event) {
    count(sizeof event + event.text.size() + event.input.size() + event.name.size() +
          event.id.size());
    add_anyway(std::move(event));
  }

  void add_frame(std::string frame) {
    count(sizeof(std::string) + frame.size());
    turn.frames.push_back(std::move(frame));
  }

  void add_error(std::string text, Ending ending = Ending::fault) {
    turn.ended_by = ending;
    turn.status = status_after(ending);
    add_anyway({Event::Type::error, std::move(text)});
  }

  /// Whether the limit was passed. `TurnEnded` loses its type in a sandbox's output callback.
  bool has_overflowed() const { return bytes_ > kMaxTurnBytes; }

  Turn turn;

 private:
  /// Counts bytes. Past the limit it keeps only the first 2 MiB, to spare the disk and reports.
  void count(std::size_t bytes) {
    constexpr std::size_t kKeptOfAFlood = std::size_t{2} << 20U;
    if (bytes_ <= kKeptOfAFlood) start_ = {turn.events.size(), turn.frames.size()};
    bytes_ += bytes;
    if (bytes_ <= kMaxTurnBytes) return;
    turn.events.resize(start_.first);
    turn.frames.resize(start_.second);
    fail_too_much_output();
  }

  void add_anyway(Event event) {
    event.time = std::chrono::system_clock::now();
    turn.events.push_back(std::move(event));
    if (*on_event_) (*on_event_)(turn.events.back());
  }

  const OnEvent* on_event_;
  std::size_t bytes_ = 0;
  /// The numbers of events and of frames that are kept if the turn overflows.
  std::pair<std::size_t, std::size_t> start_;
};

}  // namespace sandfork::agents
