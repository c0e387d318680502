// Sandboxes in Docker and at hosted services. docs/guides/providers.md says what each can do.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <sandfork/provider.hpp>

namespace sandfork {

struct ProviderOptions {
  /// Variables that are read in place of this process's own, such as `E2B_API_KEY`.
  Env variables{};
  /// The same folder as `LocalOptions::home`. The provider keeps there the list of what it created.
  std::filesystem::path home{};
};

/// Returns `local`, `docker`, `e2b`, `daytona`, `vercel`, `upstash`, `box` and `railway`.
std::vector<std::string> provider_names();

/// Returns a provider without contacting its service, so a missing key shows only at the first call
/// that needs it.
Provider make_provider(const std::string& name, const ProviderOptions& options = {});

/// What `Sandbox::raw` gives for any provider but `local`: access to the service's own API.
class RemoteSandbox {
 public:
  struct Response {
    int status = 0;
    Headers headers{};
    std::string body{};
  };

  /// Returns the service's own id for this sandbox.
  virtual std::string native_id() const = 0;
  /// Asks the service whether the sandbox is gone, which confirms a `destroy`.
  virtual bool is_gone() const = 0;
  /// Sends one request with the user's credentials, and returns the response whatever its status.
  /// `path` follows the base URL.
  virtual Response request(const std::string& method, const std::string& path,
                           const std::string& json = "") const = 0;

 protected:
  ~RemoteSandbox() = default;
};

}  // namespace sandfork
