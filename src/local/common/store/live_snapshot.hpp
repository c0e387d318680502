// Takes a snapshot of a busy sandbox, by copying what changed in its writable layer since the last
// such snapshot. The sandbox's processes must be frozen meanwhile.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/sys/files.hpp"
#include "local/common/store/copier.hpp"
#include "local/common/store/layers.hpp"

namespace sandfork::store {

/// One entry of a writable layer, with all the entries below it, as a live snapshot found it.
struct FileManifest {
  std::string name{};
  mode_t type = 0;
  ino_t inode = 0;
  /// The entry's ctime in nanoseconds, or 0 if the next change might not alter it.
  std::int64_t changed = 0;
  /// The hash of the content, for a file that can change while its ctime does not.
  std::optional<std::size_t> hash{};
  bool is_opaque = false;
  /// A directory's entries, sorted by name.
  std::vector<FileManifest> children{};

  // The remaining fields say what the snapshot that made this manifest has to write.
  bool is_changed = false;
  bool holds_changes = false;
  /// Whether this directory is copied whole, because the last snapshot has no usable copy of it.
  bool has_no_earlier_copy = false;
  std::vector<std::string> removed{};
};

class LiveSnapshot {
 public:
  /// Scans `tree` for changes since `last`. It skips the names in `unfinished`, which file calls
  /// are still writing. `untimed` has the inodes of files that can change without a new ctime.
  LiveSnapshot(int tree, const FileManifest& last, std::set<ino_t> untimed,
               std::set<std::string> unfinished);

  bool found_changes() const { return manifest_.holds_changes; }
  /// Fills a layer so that, on top of the last live snapshot, it shows what `tree` does.
  void write(const LayerDraft& layer);
  FileManifest take_manifest() { return std::move(manifest_); }

 private:
  void scan_directory(int dir, FileManifest& node, const FileManifest* last, std::size_t depth);
  void scan_file(int dir, const Stat& status, FileManifest& node, const FileManifest* last);
  void spread_changes(FileManifest& node) const;
  void write_directory(int from, int to, FileManifest& node, const Copier& copier) const;
  bool can_change_unseen(const FileManifest& node) const;

  int tree_;
  std::set<ino_t> untimed_;
  std::set<std::string> unfinished_;
  /// False on tmpfs, where a write through a mapping never sets a time, even after unmapping.
  bool has_true_times_;
  /// The inodes of changed files that have several names.
  std::set<ino_t> linked_;
  FileManifest manifest_;
};

}  // namespace sandfork::store
