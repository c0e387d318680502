// Sandboxes on this machine, made of Linux namespaces and an overlay filesystem.
#pragma once

#include <filesystem>
#include <optional>

#include <sandfork/provider.hpp>

namespace sandfork {

struct LocalOptions {
  /// Where images, sandboxes and snapshots are kept. Default: `$SANDFORK_HOME`, or `sandfork` in
  /// `$XDG_DATA_HOME`, or `~/.local/share/sandfork`.
  std::filesystem::path home{};
};

Provider local(const LocalOptions& options = {});

/// What `Sandbox::raw` gives for a local sandbox.
class LocalSandbox {
 public:
  /// Returns the host's id of the keeper, the process that owns the sandbox. All of the sandbox's
  /// processes descend from it. A stopped sandbox may have no keeper.
  virtual std::optional<int> keeper_pid() const = 0;

 protected:
  ~LocalSandbox() = default;
};

}  // namespace sandfork
