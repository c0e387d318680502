#pragma once

#include <stop_token>
#include <string>

#include <sandfork/sandbox.hpp>

#include "base/json/json.hpp"

namespace sandfork::e2b_server {

/// What E2B's sandboxes get from their template, and ours do not from a snapshot.
struct Startup {
  static Startup from_json(const Json& json);
  Json to_json() const;

  /// E2B saves a template with `command` running. We start it each time, and wait for `ready` to
  /// succeed.
  void run(const Sandbox& sandbox, const std::stop_token& stop) const;
  bool takes_time() const { return !command.empty() || !ready.empty(); }

  /// Of commands. Default: the user's home.
  std::string workdir{};
  std::string command{};
  std::string ready{};
};

/// As E2B runs a command.
inline Command in_login_shell(const std::string& script) {
  return {"/bin/bash", "-l", "-c", script};
}

}  // namespace sandfork::e2b_server
