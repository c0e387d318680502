// What would survive a power cut.
//
// A snapshot or sandbox whose files may not all be on disk has a symlink `unflushed` to the id of
// the boot. If the machine starts again with that link still there, the files cannot be trusted.
#pragma once

#include <string>

#include "api/records/records.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

void sync_filesystem(const Store& store);

// Items are named by their path from the store.

/// A mark from an earlier boot stays known, as `interrupted`.
void mark_unflushed(const Store& store, const std::string& item);
/// For after a `sync_filesystem` that began when the item's files were final.
void mark_flushed(const Store& store, const std::string& item);
/// Flushes and marks an item that nothing is writing to, if it needs that.
void flush_item(const Store& store, const std::string& item);
/// Whether the machine stopped while the item had such a mark.
bool was_interrupted(const Store& store, const std::string& item);
/// For a sandbox whose files have all been replaced.
void forget_interruption(const Store& store, const std::string& item);

/// Each is empty for an item that was not interrupted.
std::string snapshot_damage(const Store& store, const std::string& id);
std::string sandbox_damage(const Store& store, const std::string& id);

/// Publishes a snapshot of a sealed layer. Unless it is temporary, the next `tidy` flushes it.
void publish_snapshot(const Store& store, const records::SnapshotRecord& snapshot,
                      const std::string& layer, const std::string& origin);
/// Returns when all that is written so far, and those snapshots, would survive a power cut.
void flush_queued(const Store& store);

}  // namespace sandfork::store
