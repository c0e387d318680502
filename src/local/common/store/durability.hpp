// Flushes snapshots and sandboxes to disk, and detects those that a power cut interrupted.
//
// An item whose files may not all be on disk has a mark: a symlink `unflushed` to the id of the
// boot. If the machine restarts while that mark is there, the item's files cannot be trusted.
#pragma once

#include <string>

#include "api/records/records.hpp"
#include "local/common/store/flush.hpp"

namespace sandfork::store {

// Each `item` below is the path of an item's folder, relative to the store.

/// Sets the mark. A mark from an earlier boot is kept, under the name `interrupted`.
void mark_unflushed(const Store& store, const std::string& item);
/// Clears the mark. Call it after a `sync_filesystem` that began when the item's files were final.
void mark_flushed(const Store& store, const std::string& item);
/// Flushes the item if it has the mark, and clears the mark. Nothing may be writing to the item.
void flush_item(const Store& store, const std::string& item);
/// Whether the machine stopped while the item had the mark.
bool was_interrupted(const Store& store, const std::string& item);
/// Forgets that a sandbox was interrupted, once all of its files have been replaced.
void forget_interruption(const Store& store, const std::string& item);

/// Each returns a message for the user, or an empty string if the item was not interrupted.
std::string snapshot_damage(const Store& store, const std::string& id);
std::string sandbox_damage(const Store& store, const std::string& id);

/// Publishes a snapshot of a sealed layer. Unless it is temporary, it is queued for flushing.
void publish_snapshot(const Store& store, const records::SnapshotRecord& snapshot,
                      const std::string& layer, const std::string& origin);
/// What `flush_queued` may do to the rest of the host's filesystem.
enum class SyncFilesystem { always, if_needed, not_yet };
/// Flushes the queued snapshots, and marks them as flushed. With `not_yet`, it returns false in
/// place of flushing the whole filesystem.
bool flush_queued(const Store& store, SyncFilesystem policy = SyncFilesystem::if_needed);

}  // namespace sandfork::store
