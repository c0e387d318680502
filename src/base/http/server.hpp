// A small HTTP server on the host's loopback, for mock models, traces and reports.
#pragma once

#include <functional>
#include <string>
#include <thread>

#include "base/http/acceptor.hpp"
#include "base/http/server_connection.hpp"
#include "base/net/trusted_peers.hpp"
#include "base/sys/fd.hpp"

namespace sandfork::http {

struct Response {
  int status = 200;
  std::string content_type = "application/json";
  std::string body{};
  Headers headers{};
};

/// Requests and responses must fit in memory. The server answers only root, the caller and the
/// caller's sandboxes. To keep web pages out, it answers only below a random path.
class LoopbackServer {
 public:
  /// The handler runs on each connection's own thread, and gets the target without the random path.
  /// An `Error` that it throws becomes a 400.
  using Handler = std::function<Response(const RequestHead& head, const std::string& body)>;

  explicit LoopbackServer(Handler handler);
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;
  /// Waits for the handlers that are running.
  ~LoopbackServer() = default;

  /// Returns the server's URL, with the random path and no final slash.
  std::string url() const;

 private:
  void serve(AcceptedConnection& accepted) const;

  Handler handler_;
  std::string path_;
  TrustedPeers peers_;
  Fd listener_;
  std::jthread thread_;
};

}  // namespace sandfork::http
