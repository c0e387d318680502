// A WebSocket client on Beast, which trusts the host's certificates.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/wait.hpp"

namespace sandfork::http {

/// Every call may wait. The object cannot be used after a failure, whose code is `unavailable` if
/// the connection or the server is at fault.
class WebSocket {
 public:
  struct Options {
    /// The URL starts with `ws://` or `wss://`.
    std::string url;
    std::vector<std::string> protocols{};
    /// The proxy's URL. Empty means no proxy, and unset means the one that the environment names.
    std::optional<std::string> proxy{};
    /// The deadline and the stop token apply to the whole life of the connection.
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
  /// Answers pings while it waits. Fails if the server closes, or sends a message of over 16 MiB.
  Message receive();
  /// Closes the connection, and waits for the server to agree.
  void close();

 private:
  /// Keeps Beast's header, which is slow to compile, in one file.
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace sandfork::http
