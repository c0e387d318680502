// Removes files and directory trees safely, even if a sandbox made them.
#pragma once

#include <string>

namespace sandfork {

/// Removes an entry of `dir`, unless it is a directory with entries. Returns whether it is gone.
bool remove_if_leaf(int dir, const std::string& name);

/// Removes one entry of `dir` to any depth. It follows no symlink and enters no other mount.
void remove_tree(int dir, const std::string& name);
/// Calls `remove_tree` for every entry of `dir`.
void empty_folder(int dir);

}  // namespace sandfork
