// E2B's protocol, over the library.
#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>

#include <sandfork/environment.hpp>

namespace sandfork::e2b_server {

struct Options {
  /// Of sessions. Its provider is that of all the sandboxes, and its network policies bound theirs.
  EnvironmentOptions project{};
  /// `ADDRESS:PORT`. The port 0 is any that is free.
  std::string listen{};
  /// What clients call this machine, with a port if that is not the one it listens on.
  std::string domain{};
  /// Where the key and the records are. Default: `serve` in the provider's home.
  std::filesystem::path state{};
  /// Both, for TLS.
  std::filesystem::path certificate{};
  std::filesystem::path certificate_key{};
  /// Lets other machines connect without TLS.
  bool is_insecure = false;
  std::size_t max_sandboxes = 0;
  /// Not counting the reserve for control routes.
  std::size_t max_connections = 0;
  std::chrono::milliseconds build_timeout{};

  /// With the variables for the SDKs, once it is ready.
  std::function<void(const Env&)> on_ready{};
  /// From any thread. A line may hold a client's bytes.
  std::function<void(const std::string&)> log{};
  /// Until it is ready.
  OnProgress on_progress{};
  std::stop_token stop{};
};

/// Returns after the stop. The sandboxes stay. The program must ignore SIGPIPE.
void serve(const Options& options);

}  // namespace sandfork::e2b_server
