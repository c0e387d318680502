// The server's side of one HTTP/1 connection: it parses requests and writes responses.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <sandfork/types.hpp>

#include "base/wait.hpp"

namespace sandfork::http {

inline constexpr std::size_t kMaxHead = std::size_t{64} << 10U;

struct RequestHead {
  std::string method{};
  std::string target{};
  Headers headers{};
  /// The length of the body, which is unset if the body is chunked.
  std::optional<std::uint64_t> length{};
  bool is_http_1_1 = true;
  bool keep_alive = true;
};

/// Reads one HTTP/1 request from the pieces in which it arrives. It is strict, since what it lets
/// through must mean the same to every server.
class RequestReader {
 public:
  RequestReader();
  RequestReader(RequestReader&& other) noexcept;
  RequestReader& operator=(RequestReader&& other) noexcept;
  ~RequestReader();

  /// Parses more bytes, and fails with `invalid_input` if the request is malformed.
  void add(std::string_view bytes);

  /// Returns null until the whole head has arrived.
  const RequestHead* head() const;
  /// Returns the part of the body that has arrived since the last call.
  std::string take_body();
  bool is_done() const;
  /// Returns the bytes that came after the request, once the request is complete.
  const std::string& rest() const { return unread_; }

 private:
  class Parser;

  std::unique_ptr<Parser> parser_;
  std::string unread_;
};

struct ResponseHead {
  int status = 0;
  std::string reason{};
  Headers headers{};
};

/// Sends all the bytes, and fails with `timeout` if the peer takes none for `stall_limit`.
void send_all(int socket, std::string_view bytes, Timeout stall_limit);
/// Frames bytes as one chunk of a chunked body. An empty chunk ends the body.
std::string as_chunk(std::string_view bytes);

/// A connection on a socket that it does not own. Every call may wait, and no output is buffered.
class ServerConnection {
 public:
  /// `stall_limit` applies to a request's whole head, to each piece of its body, and to sending.
  explicit ServerConnection(int socket, Timeout stall_limit = {})
      : socket_(socket), stall_limit_(stall_limit) {}

  int socket() const { return socket_; }

  /// Returns nothing when the connection is over. Answers a malformed request itself.
  std::optional<RequestHead> next_request();
  /// Returns the next piece of the request's body, which is empty at the end.
  std::string read_body();

  /// Starts a response. Its body is sent in chunks unless the head has a `Content-Length`.
  void send_head(const ResponseHead& head);
  void send_body(std::string_view bytes);
  void finish_response();
  bool has_sent_head() const { return has_sent_head_; }

  /// Leaves the response to the caller, and reads no more requests. Returns any bytes read ahead.
  std::string hand_over();

  /// Sends a whole response in plain text.
  void reply(int status, const std::string& reason, const std::string& text);

 private:
  /// Reads more of the request. Returns false if the client has closed or the deadline has passed.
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
