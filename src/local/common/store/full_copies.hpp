// Keeps full copies of the files that layers store as block deltas, since the kernel can mount only
// those. A full copy is a tree of one file, which a stack has just below the delta's layer.
//
// Full copies are a cache, so they need no flush, and are rebuilt after the machine restarts. The
// newest version of a file keeps its copy. Each live snapshot takes that copy over and changes it
// in place, unless it is in use. The copy of an older version lasts only while it is in use.
#pragma once

#include <functional>
#include <string>

#include "local/common/store/block_deltas.hpp"

namespace sandfork::store {

inline constexpr const char* kCopiesFolder = "copies";

/// A full copy that no other process can see.
class FullCopyDraft {
 public:
  /// Starts as the newest version of `stored`. It takes over that version's copy if it is unused.
  FullCopyDraft(const Store& store, const std::string& path, const StoredFile& stored,
                const OnCopied& on_copied = {});

  int file() const { return file_.get(); }
  /// Returns the lock that a pin of the copy has.
  Lock share_tree() const;

  /// Keeps the copy until the layer `owner` is deleted, or a newer version exists. With no owner,
  /// it is kept only while it is pinned.
  void publish(const std::string& version, const std::string& owner);
  /// Moves the file to a layer that is to store it whole.
  void move_to(int dir, const std::string& name) const;

 private:
  const Store* store_;
  Draft draft_;
  Fd parent_;
  std::string name_;
  Fd file_;
};

/// Deletes the copy of a version that is about to have a newer one, once it is unused.
void drop_full_copy(const Store& store, const std::string& version);
/// Tells the copy of a version, if there is one, that a merge has moved its delta to this layer.
void move_full_copy(const Store& store, const std::string& version, const std::string& owner);
std::vector<std::string> list_full_copies(const Store& store);
/// Moves the copies that are neither in use nor of a newest version to the trash.
void sweep_full_copies(const Store& store);

struct StackOptions {
  /// Only files within this absolute path are to be read, so that no others need a full copy.
  std::string within{};
  /// Pruning takes nothing that a sandbox can see, so a mount need not prevent it. Other readers
  /// keep them whole.
  bool is_for_mount = false;
  /// Follows the building of a full copy.
  OnCopied on_copied{};
};

/// Pins the trees that show the files of the layer `top`, and builds the full copies that are
/// missing. Some item must hold that layer.
Stack pin_stack(const Store& store, const std::string& top, const StackOptions& options = {});

/// The version of one file that a layer shows.
struct OpenVersion {
  StoredFile stored;
  Fd content{};
  std::optional<Pin> full_copy{};
};
/// Returns nothing if the layer shows no regular file at that path. Some item must hold the layer.
std::optional<OpenVersion> open_version(const Store& store, const std::string& top,
                                        const std::string& path, const OnCopied& on_copied);

}  // namespace sandfork::store
