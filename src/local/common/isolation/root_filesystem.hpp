// Builds a sandbox's root filesystem inside its new mount namespace.
#pragma once

#include <cstddef>
#include <string>
#include <tuple>
#include <vector>

#include "base/sys/fd.hpp"

namespace sandfork::isolation {

/// The most read-only layers that overlayfs takes.
inline constexpr std::size_t kMaxLayers = 500;

/// The folders of an overlay. Their paths start at the working directory that the keeper has.
struct Overlay {
  /// The read-only layers, topmost first.
  std::vector<std::string> lower{};
  std::string upper{};
  /// Overlayfs's work folder, which must be new and empty. It also serves as the mount point.
  std::string work{};
  /// Whether `fsync` reaches the disk.
  bool durable = false;
  static auto fields(auto& m) { return std::tie(m.lower, m.upper, m.work, m.durable); }
};

/// A tmpfs in which `/dev`, `/proc` and `/sys` are built before the overlay is ready.
struct StagingArea {
  Fd mounts;
  /// The working directory that the process had before it entered the staging area.
  Fd start;
};

// The functions below are the steps, in the order in which they are called.

/// Mounts the staging area and makes it the working directory.
StagingArea enter_staging_area();
void mount_dev();
void mount_proc_and_sys();
/// Hides what `/proc` and `/sys` tell of the host, and makes their settings read-only.
void mask_kernel_files();
/// Mounts the overlay and makes it the working directory.
void enter_overlay(const StagingArea& staging, const Overlay& overlay);
void move_mounts_from(const StagingArea& staging);
/// Makes the working directory the root, and detaches the host's root.
void pivot_to_overlay();

}  // namespace sandfork::isolation
