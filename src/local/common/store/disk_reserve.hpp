// Sets aside some blocks and inodes, and gives them up when the disk is full.
//
// A user frees space by starting a sandbox or by deleting something, and both need a little space
// themselves. Calls that add to the store, such as a snapshot, never use the reserve.
#pragma once

#include "local/common/store/store.hpp"

namespace sandfork::store {

/// Whether there is room for a new layer and a mount.
bool has_free_space(const Store& store);
/// Gives up the reserve until `has_free_space` is true. If the reserve runs out first, the caller's
/// own writes report the full disk.
void ensure_free_space(const Store& store) noexcept;
/// Refills the reserve, if the disk has space to spare.
void fill_reserve(const Store& store) noexcept;

}  // namespace sandfork::store
