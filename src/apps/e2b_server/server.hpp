// The entry point of `sandfork serve`, which implements E2B's API on top of the library.
#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>

#include <sandfork/environment.hpp>

namespace sandfork::e2b_server {

struct ServerOptions {
  /// The project in which sessions are opened. All sandboxes use its provider, and stay within its
  /// network policies.
  EnvironmentOptions project{};
  /// The `ADDRESS:PORT` to listen on. Port 0 chooses a free one.
  std::string listen{};
  /// The host name that clients use, with a port if that differs from the one in `listen`.
  std::string domain{};
  /// The folder of the API key and the records. The default is `serve` in the provider's home.
  std::filesystem::path state{};
  /// TLS needs both the certificate and its key.
  std::filesystem::path certificate{};
  std::filesystem::path certificate_key{};
  /// Lets other machines connect without TLS.
  bool is_insecure = false;
  std::size_t max_sandboxes = 0;
  /// The limit on connections, not counting `kReserve`.
  std::size_t max_connections = 0;
  std::chrono::milliseconds build_timeout{};

  /// Gets the variables for the SDKs once the server is ready.
  std::function<void(const Env&)> on_ready{};
  /// Gets log lines from any thread. A line may hold a client's bytes.
  std::function<void(const std::string&)> log{};
  /// Gets progress until the server is ready.
  OnProgress on_progress{};
  std::stop_token stop{};
};

/// Serves until `stop` is requested, and leaves the sandboxes. The program must ignore SIGPIPE.
void serve(const ServerOptions& options);

}  // namespace sandfork::e2b_server
