// Blocks and inodes that the store sets aside, and gives up when the disk is full.
//
// Starting a sandbox, or deleting something, needs a few of each, and those are the ways in which a
// user frees space. Calls that add to the store, such as a snapshot, never use the reserve.
#pragma once

#include "local/common/store/store.hpp"

namespace sandfork::store {

/// Whether there is room for a new layer and a mount.
bool has_room(const Store& store);
/// Gives up as much of the reserve as that takes. If the reserve runs out, the caller's own writes
/// report the full disk.
void make_room(const Store& store) noexcept;
/// Makes the reserve whole, if the disk has room to spare.
void fill_reserve(const Store& store) noexcept;

}  // namespace sandfork::store
