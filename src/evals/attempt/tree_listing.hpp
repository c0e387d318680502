// Looking at a sandbox's files through the Files API, which runs none of the sandbox's programs.
#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include <sandfork/files.hpp>

namespace sandfork::evals {

struct ListedEntry {
  /// From the top of the listing, whose own path is empty.
  std::string path{};
  FileInfo info{};
};

/// The entry at an absolute path and all that is in it, each directory just before its entries. It
/// follows no symlink, not even among the parents, and is empty if there is no such entry. It does
/// not look into a directory that is too deep for a diff. Fails with `exhausted` past a million
/// entries.
std::vector<ListedEntry> list_tree(const Files& files, const std::string& top,
                                   const std::stop_token& stop);

}  // namespace sandfork::evals
