// Overlayfs refuses to rename a directory that lies even partly in a read-only layer. Rebuilding
// replaces it, under the same name, with one that lies wholly in the writable layer.
#pragma once

#include <string>

#include "init/own_names.hpp"
#include "init/standstill.hpp"

namespace sandfork::init {

/// Does nothing if the directory can be renamed as it is. Otherwise it begins the standstill, and
/// gives up if the caller of the rename dies. A failure leaves the files where they were.
void make_renamable(int parent, const std::string& name, const OwnNames& own_names,
                    Standstill& standstill);

/// Where nothing helps with renames. As with `mv`, others can see it half done, and no file is
/// lost.
void move_entry_by_entry(int from_parent, const std::string& from, int to_parent,
                         const std::string& to);

/// Puts the files back if a rebuild was cut short. No other process may be running.
void undo_unfinished_rebuild(const OwnNames& own_names);
/// The same for earlier releases, whose journal had one name in all sandboxes and could be in
/// snapshots.
void undo_rebuild_of_old_version();

}  // namespace sandfork::init
