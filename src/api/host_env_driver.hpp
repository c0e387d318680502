// An optional driver interface for upgrading the records of sandboxes from older releases.
#pragma once

#include <sandfork/types.hpp>

namespace sandfork {

/// A `SandboxDriver` also derives from this if its records may be of format 1, which does not say
/// which values came from the host.
class HostEnvDriver {
 public:
  virtual ~HostEnvDriver() = default;
  /// Adds to the sandbox's `host_env`, so that its later snapshots lack those values. It may do
  /// nothing while the sandbox runs.
  virtual void add_host_env(const Env& host_env) = 0;
};

}  // namespace sandfork
