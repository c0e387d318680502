// Sends a file or a tree of files as messages, for both ends of an upload or a download. Each entry
// names one child of the directory that was entered last, so no path can lead out of the tree.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/ipc/channel.hpp"
#include "base/sys/files.hpp"

namespace sandfork {

struct TreeChange;

inline constexpr std::size_t kMaxTreeDepth = 256;

struct TreeEntry {
  enum class Kind : std::uint8_t {
    directory,
    file,
    symlink,
    hard_link,
    fifo,
    // Only an upload may have the last two kinds.
    updated_directory,  // It gets this mode and time even if it was there.
    removal,
  };

  static constexpr std::uint32_t kType = 10;
  Kind kind = Kind::file;
  std::string name{};
  std::uint32_t mode = 0;
  std::int64_t modified_seconds = 0;
  std::int64_t modified_nanoseconds = 0;
  std::int64_t size = 0;
  /// A symlink's content, or a hard link's first path, from the top of the tree.
  std::string target{};
  static auto fields(auto& m) {
    return std::tie(m.kind, m.name, m.mode, m.modified_seconds, m.modified_nanoseconds, m.size,
                    m.target);
  }
};

/// Part of a file's content. Any range that no extent covers is a hole.
struct TreeExtent {
  static constexpr std::uint32_t kType = 11;
  std::int64_t offset = 0;
  std::string_view bytes{};
  static auto fields(auto& m) { return std::tie(m.offset, m.bytes); }
};

/// Ends a file's extents or a directory's entries.
using TreeEnd = wire::Empty<12>;

/// Sends the file or tree at `path`, opened with the openat2 flags in `resolve`. Symlinks below it
/// stay symlinks.
void send_tree(Channel& channel, const std::string& path, std::uint64_t resolve);
/// Sends only these changes to the directory at `path`, for a receiver that has the rest.
void send_tree_changes(Channel& channel, const std::string& path,
                       const std::vector<TreeChange>& changes);

struct TreeRules {
  /// The owner of new entries, by default this process's user. A replaced file keeps its owner.
  std::optional<Owner> owner{};
  /// Whether the tree is an upload into a sandbox. An upload may merge into a symlink to a
  /// directory, may remove entries, keeps setuid and setgid bits, and ignores the umask.
  bool trusted = false;
  /// The name that each file has until it is complete. Default: a random one.
  std::string temporary{};
};

/// Receives one tree as `path`, creating its parents once the first entry has come.
void receive_tree(Channel& channel, const std::string& path, const TreeRules& rules);

}  // namespace sandfork
