// Copying what changed in a writable layer, while its processes are frozen.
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

/// What a writable layer held when it was last captured.
struct Manifest {
  std::string name{};
  mode_t type = 0;
  ino_t inode = 0;
  /// Its ctime in nanoseconds, or 0 if that would not show the next change.
  std::int64_t changed = 0;
  /// Of a file whose content can change while its ctime does not.
  std::optional<std::size_t> hash{};
  bool is_opaque = false;
  /// Sorted by name.
  std::vector<Manifest> children{};

  // What the capture that made it had to write.
  bool is_changed = false;
  bool holds_changes = false;
  /// A directory that the last capture has nothing to build on for.
  bool starts_afresh = false;
  std::vector<std::string> removed{};
};

class Capture {
 public:
  /// Looks at every entry of `tree` but those with a name in `unfinished`, which file calls are
  /// still writing. `untimed` has the inodes of files that can be written to without getting a new
  /// ctime.
  Capture(int tree, const Manifest& last, std::set<ino_t> untimed,
          std::set<std::string> unfinished);

  bool found_changes() const { return manifest_.holds_changes; }
  /// Fills a layer so that, on top of the last capture, it shows what `tree` does.
  void write(const LayerDraft& layer);
  Manifest take_manifest() { return std::move(manifest_); }

 private:
  void scan_directory(int dir, Manifest& node, const Manifest* last, std::size_t depth);
  void scan_file(int dir, const Stat& status, Manifest& node, const Manifest* last);
  void spread_changes(Manifest& node) const;
  void write_directory(int from, int to, Manifest& node, const Copier& copier) const;
  bool can_change_unseen(const Manifest& node) const;

  int tree_;
  std::set<ino_t> untimed_;
  std::set<std::string> unfinished_;
  /// On tmpfs no write through a mapping sets a time, even one that is long unmapped.
  bool has_true_times_;
  /// Changed files that have several names.
  std::set<ino_t> linked_;
  Manifest manifest_;
};

}  // namespace sandfork::store
