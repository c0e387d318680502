// What E2B's daemon in each sandbox, envd, does. Here the server does it from outside.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "apps/e2b_server/accounts.hpp"
#include "apps/e2b_server/leases.hpp"
#include "apps/e2b_server/rpc.hpp"

namespace sandfork::e2b_server {

/// The SDKs choose what to ask for by it.
inline constexpr const char* kEnvdVersion = "0.6.4";
inline constexpr std::uint16_t kEnvdPort = 49983;

/// A request to a running sandbox, as one of its users.
class Errand {
 public:
  Errand(LeaseView its_lease, Sandbox its_sandbox, std::string its_user);

  /// A relative path, and `~`, start at the user's home. Nothing is where commands run.
  std::string absolute(const std::string& path);

  LeaseView lease;
  Sandbox sandbox;
  std::string user;
  Files files;
  Accounts accounts;
};

/// By path.
using Procedures = std::map<std::string, void (*)(Errand&, Rpc&)>;
Procedures filesystem_procedures();
Procedures process_procedures();
Procedures watch_procedures();
void download(Errand& errand, Exchange& exchange);
void upload(Errand& errand, Exchange& exchange);

/// Resumes it if its terms say so, and otherwise rejects one that is not running with 502.
Sandbox require_running(Leases& leases, const std::string& id);
/// `id` is empty if only a signature says which sandbox is meant.
void serve_envd(Leases& leases, Exchange& exchange, const std::string& id);

}  // namespace sandfork::e2b_server
