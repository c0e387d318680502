#pragma once

#include <string>

namespace sandfork {

/// Removes an entry of `dir`, unless it is a directory that has entries. Returns whether it is
/// gone.
bool remove_if_leaf(int dir, const std::string& name);

/// `rm -rf` of one entry of `dir`, to any depth. Follows no symlink and enters no other mount.
void remove_tree(int dir, const std::string& name);
/// The same of all its entries.
void empty_folder(int dir);

}  // namespace sandfork
