// Lists a sandbox's files through the Files API, which runs none of the sandbox's programs, and
// provides a temporary folder on the host to download them to.
#pragma once

#include <filesystem>
#include <stop_token>
#include <string>
#include <vector>

#include <sandfork/files.hpp>

namespace sandfork::evals {

/// A private temporary folder on the host. It is deleted with the object.
class HostCopy {
 public:
  HostCopy();
  HostCopy(const HostCopy&) = delete;
  HostCopy& operator=(const HostCopy&) = delete;
  ~HostCopy();

  const std::filesystem::path& path() const { return path_; }
  /// Makes everything in the folder readable and deletable, whatever modes it was downloaded with.
  void make_accessible() const;

 private:
  std::filesystem::path path_;
};

struct ListedEntry {
  /// The path relative to the top of the listing, whose own path is empty.
  std::string path{};
  FileInfo info{};
};

/// Lists an absolute path and all that is in it, each directory just before its entries. It follows
/// no symlink, not even among the parents, and is empty if the path is missing. It skips the inside
/// of a directory that is too deep for a diff. Fails with `exhausted` past a million entries.
std::vector<ListedEntry> list_tree(const Files& files, const std::string& top,
                                   const std::stop_token& stop);

}  // namespace sandfork::evals
