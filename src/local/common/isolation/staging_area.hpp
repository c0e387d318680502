// Builds the staging area: a tmpfs with a sandbox's `/dev`, `/proc` and `/sys`. It is init's root
// whenever the sandbox has no overlay.
#pragma once

#include <fcntl.h>

#include <array>

#include "base/sys/fd.hpp"

namespace sandfork::isolation {

inline constexpr std::array kStaged{"dev", "proc", "sys"};

/// Attaches a mount from `fsmount` or `open_tree`.
void attach_mount(const Fd& mount, const char* target, int dir = AT_FDCWD);

// The functions below are the steps, in the order in which init calls them.

/// Mounts the staging area and makes it the working directory.
void enter_staging_area();
void mount_dev();
void mount_proc_and_sys();
/// Hides what `/proc` and `/sys` tell of the host, and makes their settings read-only.
void mask_kernel_files();
/// Makes the staging area the root, and detaches the host's root.
void pivot_to_staging_area();

}  // namespace sandfork::isolation
