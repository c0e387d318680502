// Building a sandbox's view of the files, inside its new mount namespace.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace sandfork::runtime {

/// The most read-only layers that overlayfs takes.
inline constexpr std::size_t kMaxLayers = 500;

/// Paths from the working directory.
struct Overlay {
  /// The topmost first.
  std::vector<std::string> lower{};
  std::string upper{};
  /// New and empty. It also serves as the mount point.
  std::string work{};
  /// Whether `fsync` reaches the disk.
  bool durable = false;
};

// The steps, in order.

/// Mounts the overlay and makes it the working directory.
void enter_overlay(const Overlay& overlay);
void mount_dev();
void mount_proc_and_sys();
/// Hides what `/proc` and `/sys` tell of the host, and closes what they would let one change.
void mask_kernel_files();
/// Makes the working directory the root, and lets go of the host's.
void pivot_to_overlay();

}  // namespace sandfork::runtime
