// Describes the paths at which two trees differ, and makes their patches within a limit on size. A
// sandbox made these trees, so nothing here follows a symlink or opens a FIFO.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/diff.hpp>

#include "base/sys/files.hpp"
#include "diff/patch.hpp"

namespace sandfork::diff {

/// An entry of one of the two trees.
struct FileVersion {
  /// The open directory from which the trees' `prefix` and the entry's path lead to the entry.
  int root = -1;
  mode_t mode = 0;
  std::uint64_t size = 0;
};

struct Delta {
  std::string path{};
  std::optional<FileVersion> before{};
  std::optional<FileVersion> after{};

  Change::Kind kind() const;
  FileType type() const;
};

/// The two trees that are compared. All paths in them are relative.
struct Trees {
  using Finder = std::function<std::optional<FileVersion>(const std::string& path)>;

  /// The path from each entry's `root` to the top of its tree. It is empty or ends with `/`.
  std::string prefix{};
  Finder find_before{};
  Finder find_after{};
  /// Throws `cancelled` if the caller has given up. It is called between files.
  std::function<void()> require_wanted{};

  /// Returns the content of a regular file, or the target of a symlink.
  std::string read(const std::string& path, const FileVersion& version) const;
  /// Reads a regular file of one tree, unless it is missing or larger than `limit`.
  std::optional<std::string> read_file(const Finder& find, const std::string& path,
                                       std::uint64_t limit) const;
};

/// Returns whether two entries of this name have the same type, mode, owner and content.
bool is_same_entry(const std::string& name, int old_dir, const Stat& was, int new_dir,
                   const Stat& is);

struct PatchOptions {
  /// The style's `room` is for all the patches together.
  PatchStyle style{};
  /// A file that is larger than this is not read.
  std::uint64_t largest_file = 0;
  /// Whether a file that is too large gets a patch that only names it, and so does not apply.
  bool names_larger_files = false;
  /// A callback that may change or drop a file before it is compared.
  std::function<void(const std::string& path, std::optional<Blob>& blob)> adjust{};
};

/// Returns the patch of each delta, or nothing for one that does not fit. Modifications get room
/// first, then deletions, then additions, and in each group the largest patches are the ones left
/// out. Entries other than files and symlinks count as absent.
std::vector<std::optional<std::string>> make_patches(const Trees& trees,
                                                     const std::vector<const Delta*>& deltas,
                                                     const PatchOptions& options);

}  // namespace sandfork::diff
