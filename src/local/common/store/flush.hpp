// Flushes parts of the store to disk, and spares the host's other programs where it can.
//
// `syncfs` writes out all that any program has written to the filesystem, which slows those that
// would have rewritten or deleted their data first. So a few files are flushed one by one.
#pragma once

#include <string>
#include <vector>

#include "base/wait.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

void sync_filesystem(const Store& store);
/// Returns how long background work must wait before it calls `sync_filesystem`. After each call,
/// that is nine times as long as the call took, but at most five seconds.
Clock::duration time_until_next_sync(const Store& store);

/// Collects files and folders of the store, and then flushes them together.
class Flush {
 public:
  explicit Flush(const Store& store) : store_(&store) {}

  /// Adds a folder with the names in it, but not what they name. It may have gone.
  void add_names(const std::string& folder);
  /// Adds a folder with all that is below it. Call it before `add_names`.
  void add_tree(const std::string& folder);
  void add_everything() { needs_syncfs_ = true; }

  /// Whether the whole filesystem has to be flushed, because there is much or it has no journal.
  bool needs_syncfs() const { return needs_syncfs_; }
  void run() const;

 private:
  void add_below(Fd dir);

  const Store* store_;
  std::vector<Fd> files_;
  std::size_t entries_ = 0;
  bool needs_syncfs_ = false;
};

}  // namespace sandfork::store
