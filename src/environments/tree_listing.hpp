// Lists and hashes a folder on the host for cache keys, and reads only the files that have changed.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "base/sys/file_stamp.hpp"
#include "environments/cache.hpp"

namespace sandfork::environments {

/// A file, directory or other entry. The cache stores these, so a change to `fields` needs a new
/// `kListingFormat`.
struct ListedEntry {
  std::string name{};
  std::uint32_t mode = 0;
  FileStamp stamp{};
  /// Whether the stamp had settled when it was taken.
  bool is_settled = false;
  /// For a file with several hard links, a digest of those of its paths that are in the tree.
  std::string hard_links{};
  /// About how many bytes of a disk the entry takes, with all that is in it.
  std::uint64_t disk_size = 0;
  /// The entries of a directory, sorted by name. They are encoded separately, so that the decoder
  /// of messages never recurses.
  std::vector<ListedEntry> entries{};
  static auto fields(auto& m) {
    return std::tie(m.name, m.mode, m.stamp, m.is_settled, m.hard_links, m.disk_size);
  }

  /// Whether this entry is certain to be as it was in an earlier listing, apart from its `entries`.
  bool is_unchanged_since(const ListedEntry& earlier) const {
    return earlier.is_settled && stamp == earlier.stamp && mode == earlier.mode &&
           hard_links == earlier.hard_links;
  }
};

inline constexpr const char* kListingFormat = "listing-1";

struct TreeListing {
  ListedEntry top{};
  /// A hash of the names and stamps.
  std::string signature{};
  /// The result of `tree_digest`.
  std::string digest{};
};

/// Lists all but the sockets in a folder. Returns nothing if the folder is missing.
std::optional<TreeListing> list_tree(const std::filesystem::path& folder, const Cache& cache,
                                     const TaskOptions& options);

}  // namespace sandfork::environments
