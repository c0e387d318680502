// Mounts a sandbox's overlay, and makes it the root of the sandbox's mount namespace.
//
// The overlay covers the staging area, and gets copies of its mounts. So init can start before its
// files are known, and can be given other files without being started again.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/sys/fd.hpp"

namespace sandfork::isolation {

/// The most read-only layers that overlayfs takes.
inline constexpr std::size_t kMaxLayers = 500;

/// The folders of an overlay. Their paths start at the caller's working directory.
struct Overlay {
  /// The read-only layers, topmost first.
  std::vector<std::string> lower{};
  std::string upper{};
  /// Overlayfs's work folder, which must be new and empty. It also serves as the mount point.
  std::string work{};
  /// Whether `fsync` reaches the disk.
  bool durable = false;
};

struct AttachedOverlay {
  /// The sandbox's root directory, which keeps the overlay mounted.
  Fd root;
  /// The copy of the host's mount namespace in which the overlay was made. Close it soon, but not
  /// while a caller is waiting.
  Fd scratch_namespace;
};

// The caller must be root of the outer namespace. `mounts` is the sandbox's mount namespace, in
// which no process but init may be running.

AttachedOverlay attach_overlay(int mounts, const Overlay& overlay);
void detach_overlay(int mounts);

}  // namespace sandfork::isolation
