// Background maintenance and `sandfork gc`: flushing snapshots, emptying the trash, and cleaning up
// after crashes. Deleting layers needs the outer namespace.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include <sandfork/storage.hpp>

#include "api/records/records.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

/// Moves the sandbox to the trash if it is abandoned: its owner or its lifetime has ended, and it
/// has no keeper to destroy it. Returns whether it did.
bool discard_if_abandoned(const Store& store, const records::SandboxRecord& sandbox);

/// Deletes what is in the trash, and the layers that nothing else holds. It waits for any other
/// process that is doing so. Logs and returns the items that it could not delete.
std::vector<Finding> empty_trash(const Store& store);

/// Flushes queued snapshots, cleans up after crashes, and empties the trash. A task that another
/// process is already doing is left to that process. A task that fails leaves a line in the log.
void run_maintenance(const Store& store);

/// Whether maintenance was left undone, as after a crash. This is quick and needs no namespace.
bool needs_maintenance(const Store& store);

/// Whether the store has retired layers or full copies. Those stay while they are being read, so
/// each reader runs maintenance when it has finished.
bool may_keep_files_for_readers(const Store& store);

/// Does all the maintenance and waits for it, and also searches the whole store for what crashes
/// left. Returns what it removed.
std::vector<Finding> collect_garbage(const Store& store,
                                     const std::function<void(const std::string&)>& on_step);

/// Clears what an earlier keeper left of a sandbox. The caller must hold the lock on its folder.
void clear_after_keeper(const Store& store, const std::string& id);

}  // namespace sandfork::store
