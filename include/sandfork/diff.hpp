// Comparing the files of sandboxes and snapshots.
#pragma once

#include <cstddef>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <sandfork/files.hpp>
#include <sandfork/snapshot.hpp>

namespace sandfork {

struct DiffOptions {
  /// The snapshot to compare with. Default: the image or snapshot that the sandbox, or the
  /// snapshot's source, was created from.
  std::optional<SnapshotRef> since{};
  /// Fills in `Change::patch`.
  bool patch = false;
  /// Only this folder counts, and the paths in patches are relative to it. It must be an absolute
  /// path without symlinks.
  std::string within = "/";
  /// Only these paths count, and what is in them. A relative one starts at `within`. Default: all.
  std::vector<std::string> paths{};
  /// Puts binary and large files in the patches too, as `git diff --binary` does.
  bool binary = false;
  /// A change gets no patch if that would take all the patches together past this many bytes.
  std::optional<std::size_t> max_patch_bytes{};
  std::stop_token stop{};
};

/// A path whose content, type, mode or owner differs. A new time alone is no change.
struct Change {
  enum class Kind { added, modified, deleted };

  Kind kind = Kind::modified;
  /// The absolute path.
  std::string path{};
  /// The path's type now, or its former type if it was deleted.
  FileType type = FileType::other;
  /// The change to a file or symlink, in git's format. Without `DiffOptions::binary`, the patch of
  /// a file that is binary or over 4 MiB only names it.
  std::string patch{};
};

std::string_view to_string(Change::Kind kind);

}  // namespace sandfork
