// Emulates envd, the daemon that E2B runs in each sandbox for commands and files. Here the server
// does that work from outside the sandbox.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "apps/e2b_server/accounts.hpp"
#include "apps/e2b_server/rpc.hpp"
#include "apps/e2b_server/served_sandboxes.hpp"

namespace sandfork::e2b_server {

/// The SDKs choose their features by this version.
inline constexpr const char* kEnvdVersion = "0.6.4";
inline constexpr std::uint16_t kEnvdPort = 49983;

/// The running sandbox that a request is for, and the user that the request acts as.
class EnvdRequest {
 public:
  EnvdRequest(ServedPtr its_served, Sandbox its_sandbox, std::string its_user);

  /// A relative path and `~` start at the user's home. An empty path is the working directory.
  std::string absolute(const std::string& path);

  ServedPtr served;
  Sandbox sandbox;
  std::string user;
  Files files;
  Accounts accounts;
};

/// The handlers of RPC methods, by URL path.
using RpcMethods = std::map<std::string, void (*)(EnvdRequest&, Rpc&)>;
RpcMethods filesystem_methods();
RpcMethods process_methods();
void download(EnvdRequest& envd, ApiExchange& exchange);
void upload(EnvdRequest& envd, ApiExchange& exchange);

/// Resumes a paused sandbox if its settings allow that, and otherwise rejects it with 502.
Sandbox require_running(Registry& registry, const std::string& id);
/// Answers a request to envd. `id` is empty if only a signature says which sandbox is meant.
void serve_envd(Registry& registry, ApiExchange& exchange, const std::string& id);

}  // namespace sandfork::e2b_server
