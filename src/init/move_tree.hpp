#pragma once

#include <string>

namespace sandfork::init {

/// Moves a directory that overlayfs refuses to rename because part of it lies in a read-only layer.
/// A whole tree is at `from` or at `to` at every moment.
void move_tree(int from_dir, const std::string& from, int to_dir, const std::string& to);

}  // namespace sandfork::init
