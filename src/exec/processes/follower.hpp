#pragma once

#include <optional>

#include "exec/processes/output_log.hpp"
#include "exec/processes/poll_set.hpp"

namespace sandfork::exec {

/// How a process ended for those who follow it.
struct Ending {
  ProcessExit exit{};
  /// What its children write after this is in the log, but is not waited for.
  OutputLog::Position output{};
};

/// A client that is sent a process's output as it comes.
class Follower {
 public:
  /// The owner is the client of a foreground process.
  Follower(Channel client, bool is_owner);

  bool is_owner() const { return is_owner_; }
  bool is_gone() const { return !client_; }
  const OutputLog::Position& position() const { return position_; }

  /// Whether the process should wait for this reader, rather than drop what it has not read. One
  /// that keeps reading loses nothing; one that has stopped cannot hold up a background process.
  bool holds_output() const;

  void watch(PollSet& set);
  /// Sends what the client has room for.
  void feed(const OutputLog& log, const std::optional<Ending>& ending);
  /// Sends the error after what is on its way.
  void interrupt(const Error& error);

 private:
  Channel client_;
  bool is_owner_;
  bool said_all_ = false;
  OutputLog::Position position_{};
  Clock::time_point last_progress_ = Clock::now();
};

}  // namespace sandfork::exec
