#pragma once

#include <string>
#include <utility>

#include <sandfork/events.hpp>

#include "agents/core/ending.hpp"
#include "base/errors.hpp"

namespace sandfork::agents {

inline constexpr std::size_t kMaxTurnBytes = std::size_t{64} << 20U;

/// Gathers a turn, up to the limit on its size.
class Collector {
 public:
  explicit Collector(const OnEvent& on_event) : on_event_(&on_event) {}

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

  /// The exception that says so loses its type if it passes through a sandbox's callback.
  bool has_overflowed() const { return bytes_ > kMaxTurnBytes; }

  Turn turn;

 private:
  /// Past the limit it keeps only the start, so that a flood fills neither the disk nor a report.
  void count(std::size_t bytes) {
    constexpr std::size_t kKeptOfAFlood = std::size_t{2} << 20U;
    if (bytes_ <= kKeptOfAFlood) start_ = {turn.events.size(), turn.frames.size()};
    bytes_ += bytes;
    if (bytes_ <= kMaxTurnBytes) return;
    turn.events.resize(start_.first);
    turn.frames.resize(start_.second);
    throw TurnEnded(Ending::output, "the agent wrote more than 64 MiB in one turn");
  }

  void add_anyway(Event event) {
    event.time = std::chrono::system_clock::now();
    turn.events.push_back(std::move(event));
    if (*on_event_) (*on_event_)(turn.events.back());
  }

  const OnEvent* on_event_;
  std::size_t bytes_ = 0;
  /// How many events and frames are the start.
  std::pair<std::size_t, std::size_t> start_;
};

}  // namespace sandfork::agents
