// Moves a directory that overlayfs refuses to rename, one entry at a time, inside the sandbox.
#pragma once

#include <functional>
#include <string>

namespace sandfork::exec {

/// A callback before each entry moves, which may throw to stop the move. Its argument says whether
/// stopping there would split the hard links of a file into separate files.
using BetweenFiles = std::function<void(bool would_split_links)>;

/// Moves the entries of `from` into `to`, which is created if it is missing, and removes `from`. As
/// with `mv`, other processes can see the move half done, and no file is lost.
void move_entry_by_entry(int from_parent, const std::string& from, int to_parent,
                         const std::string& to, const BetweenFiles& between_files = {});

}  // namespace sandfork::exec
