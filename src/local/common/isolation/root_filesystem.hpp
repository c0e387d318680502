// Building a sandbox's view of the files, inside its new mount namespace.
#pragma once

#include <cstddef>
#include <string>
#include <tuple>
#include <vector>

#include "base/sys/fd.hpp"

namespace sandfork::isolation {

/// The most read-only layers that overlayfs takes.
inline constexpr std::size_t kMaxLayers = 500;

/// Paths from the first working directory.
struct Overlay {
  /// The topmost first.
  std::vector<std::string> lower{};
  std::string upper{};
  /// New and empty. It also serves as the mount point.
  std::string work{};
  /// Whether `fsync` reaches the disk.
  bool durable = false;
  static auto fields(auto& m) { return std::tie(m.lower, m.upper, m.work, m.durable); }
};

/// Where `/dev`, `/proc` and `/sys` are built, so that they need not wait for the overlay.
struct Stage {
  Fd mounts;
  /// The working directory from before.
  Fd start;
};

// The steps, in order.

/// Makes it the working directory.
Stage enter_stage();
void mount_dev();
void mount_proc_and_sys();
/// Hides what `/proc` and `/sys` tell of the host, and closes what they would let one change.
void mask_kernel_files();
/// Mounts the overlay and makes it the working directory.
void enter_overlay(const Stage& stage, const Overlay& overlay);
void move_in_from(const Stage& stage);
/// Makes the working directory the root, and lets go of the host's.
void pivot_to_overlay();

}  // namespace sandfork::isolation
