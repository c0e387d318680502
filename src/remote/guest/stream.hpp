// The guest's end of one stream. It turns requests, which may be lost, late or repeated, into the
// bytes of a socket, and the socket's output into replies.
#pragma once

#include <string>

#include "exec/processes/poll_set.hpp"
#include "remote/guest/protocol.hpp"

namespace sandfork::guest {

class GuestStream {
 public:
  explicit GuestStream(Fd socket) : socket_(std::move(socket)) {}

  /// Takes the request's input and acknowledgement, and skips what an earlier request delivered.
  void receive(const StreamRequest& request);
  /// Returns when the request's wait condition was first met, ignoring `linger_ms`, if it has been.
  Deadline ready_since(const StreamRequest& request) const;
  /// Whether waiting longer could add output to the reply.
  bool has_room() const { return socket_ && output_.size() < most_output_; }
  StreamReply reply() const;

  bool has_ended() const { return !socket_; }
  Clock::time_point last_request() const { return last_request_; }
  void hang_up();

  void watch(exec::PollSet& set);

 private:
  void write();
  void read();

  Fd socket_;
  std::string input_;
  std::size_t written_ = 0;
  std::uint64_t input_end_ = 0;
  /// The output that the host has not yet acknowledged.
  std::string output_;
  std::uint64_t output_start_ = 0;
  std::size_t most_output_ = 0;
  bool is_closing_ = false;
  Clock::time_point last_request_ = Clock::now();
  Clock::time_point first_output_ = last_request_;
};

}  // namespace sandfork::guest
