#pragma once

#include <functional>
#include <string>
#include <thread>

#include "base/http/acceptor.hpp"
#include "base/http/server_connection.hpp"
#include "base/net/own_peers.hpp"
#include "base/sys/fd.hpp"

namespace sandfork::http {

struct Response {
  int status = 200;
  std::string content_type = "application/json";
  std::string body{};
  Headers headers{};
};

/// A server on the host's loopback, for requests and responses that fit in memory. It answers only
/// root, the caller and the caller's sandboxes. To keep web pages out, it answers only below a
/// random path.
class LoopbackServer {
 public:
  /// Called on a thread for each connection. The target lacks the random path. An `Error` that it
  /// throws becomes a 400.
  using Handler = std::function<Response(const RequestHead& head, const std::string& body)>;

  explicit LoopbackServer(Handler handler);
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;
  /// Waits for the handlers that are running.
  ~LoopbackServer() = default;

  /// With the random path, and no slash at the end.
  std::string url() const;

 private:
  void serve(Visit& visit) const;

  Handler handler_;
  std::string path_;
  OwnPeers peers_;
  Fd listener_;
  std::jthread thread_;
};

}  // namespace sandfork::http
