// Overlayfs refuses to rename a directory that lies even partly in a read-only layer. Rebuilding
// replaces it, under the same name, with one that lies wholly in the writable layer.
#pragma once

#include <string>

#include "exec/workers/own_names.hpp"
#include "local/init/standstill.hpp"

namespace sandfork::init {

/// Does nothing if the directory can be renamed as it is. Otherwise it begins the standstill, and
/// gives up if the caller of the rename dies. A failure leaves the files where they were.
void make_renamable(int parent, const std::string& name, const exec::OwnNames& own_names,
                    Standstill& standstill);

/// Puts the files back if a rebuild was cut short. No other process may be running.
void undo_unfinished_rebuild(const exec::OwnNames& own_names);
/// The same for earlier releases, whose journal had one name in all sandboxes and could be in
/// snapshots.
void undo_rebuild_of_old_version();

}  // namespace sandfork::init
