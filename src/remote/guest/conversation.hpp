#pragma once

#include <string>

#include "exec/processes/poll_set.hpp"
#include "remote/guest/protocol.hpp"

namespace sandfork::guest {

/// Turns exchanges into the bytes of a socket, and back.
class Conversation {
 public:
  explicit Conversation(Fd socket);

  /// Does nothing with what it has heard before.
  void hear(const Exchange& exchange);
  /// Since when there has been all that the exchange waits for, lingering apart. Unset if there is
  /// not.
  Deadline ready_since(const Exchange& exchange) const;
  /// Whether lingering could add to the answer.
  bool has_room() const { return socket_ && output_.size() < most_output_; }
  Exchanged answer() const;

  bool has_ended() const { return !socket_; }
  Clock::time_point last_heard() const { return last_heard_; }
  void hang_up();

  void watch(exec::PollSet& set);

 private:
  void write();
  void read();

  Fd socket_;
  std::string input_;
  std::size_t written_ = 0;
  std::uint64_t input_end_ = 0;
  /// What the host may not have yet.
  std::string output_;
  std::uint64_t output_start_ = 0;
  std::size_t most_output_ = 0;
  bool is_closing_ = false;
  Clock::time_point last_heard_ = Clock::now();
  Clock::time_point first_output_ = last_heard_;
};

}  // namespace sandfork::guest
