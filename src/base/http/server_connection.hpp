#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/http/request_reader.hpp"
#include "base/wait.hpp"

namespace sandfork::http {

struct ResponseHead {
  int status = 0;
  std::string reason{};
  Headers headers{};
};

/// Fails with `timeout` if the peer takes nothing for that long.
void send_all(int socket, std::string_view bytes, Timeout stall_limit);
/// Of a chunked body. The empty one is its end.
std::string as_chunk(std::string_view bytes);

/// The server's side of one connection, on a socket that it does not own. Every call may wait, and
/// nothing that is sent is held back.
class ServerConnection {
 public:
  /// The limit is for the whole head of a request, for each piece of its body, and for sending.
  explicit ServerConnection(int socket, Timeout stall_limit = {})
      : socket_(socket), stall_limit_(stall_limit) {}

  int socket() const { return socket_; }

  /// Returns nothing when the connection is over. Answers a malformed request itself.
  std::optional<RequestHead> next_request();
  /// The next piece of its body; empty at the end.
  std::string read_body();

  /// The body goes in chunks unless there is a `Content-Length`.
  void send_head(const ResponseHead& head);
  void send_body(std::string_view bytes);
  void finish_response();
  bool has_sent_head() const { return has_sent_head_; }

  /// Leaves the response to the caller, and takes no more requests. Returns what came after this
  /// one.
  std::string hand_over();

  /// A whole response in plain text.
  void reply(int status, const std::string& reason, const std::string& text);

 private:
  /// Returns false at the end.
  bool receive(Deadline deadline);
  void send(std::string_view bytes) const;
  void drain() const;

  int socket_;
  Timeout stall_limit_;
  RequestReader reader_;
  RequestHead request_;
  bool owes_continue_ = false;
  bool has_sent_head_ = false;
  bool has_body_ = false;
  bool is_chunked_ = false;
  bool is_last_ = false;
};

}  // namespace sandfork::http
