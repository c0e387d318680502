#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/wait.hpp"

namespace sandfork::http {

/// The client's side of a WebSocket, with the host's certificates. Every call may wait. It is of no
/// more use after a failure, which is `unavailable` if it is the connection's or the server's.
class WebSocket {
 public:
  struct Options {
    /// `ws://` or `wss://`.
    std::string url;
    std::vector<std::string> protocols{};
    /// Empty for none. Unset for the one that our variables name.
    std::optional<std::string> proxy{};
    /// For all of its life.
    WaitContext wait_context{};
  };

  struct Message {
    bool is_text = false;
    std::string bytes{};
  };

  explicit WebSocket(const Options& options);
  WebSocket(const WebSocket&) = delete;
  WebSocket& operator=(const WebSocket&) = delete;
  ~WebSocket();

  void send(const Message& message);
  /// Answers pings meanwhile. Fails if the server closes, or sends one of more than 16 MiB.
  Message receive();
  /// Waits for the server to agree.
  void close();

 private:
  /// Keeps Beast's header, which is slow to compile, in one file.
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sandfork::http
