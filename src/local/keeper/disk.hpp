// Manages the layers of one sandbox: mounting them, turning them into snapshots, and the background
// maintenance that follows.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/sys/file_content.hpp"
#include "local/common/isolation/overlay.hpp"
#include "local/common/store/layers.hpp"
#include "local/keeper/snapshotter_client.hpp"

namespace sandfork::keeper {

/// The topmost layer is the writable one, unless it has been sealed.
class Disk {
 public:
  /// `path` is the sandbox's folder, relative to the store.
  Disk(const store::Store& store, std::string path) : store_(&store), path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  void move_to(std::string path) { path_ = std::move(path); }

  /// Makes a writable layer on top of `base`, and points the sandbox's link `link` at it.
  void add_layer(const std::string& base, const char* link) const;
  /// Does the same with an empty draft that was made earlier.
  void add_layer(store::LayerDraft& layer, const std::string& base, const char* link) const;

  /// Returns the overlay whose top layer `link` points at. Its layers stay on disk until `release`.
  /// `on_copied` follows the rebuilding of large files from their deltas.
  isolation::Overlay prepare_overlay(const char* link, const OnCopied& on_copied = {});
  /// Returns false if a merge has moved a layer since `prepare_overlay`, so that its paths are
  /// stale.
  bool is_current() const { return store::is_current(*store_, mounted_); }
  void release();
  /// Leaves the unmounted overlay's work folder to maintenance, so that the next mount is quicker.
  void discard_work_folder() const;

  /// Seals the writable layer and returns it. No process may be left that could write to it.
  std::string seal();
  /// Makes one pass of a live snapshot, as `SnapshotterClient::make_pass` does. `folder` is the
  /// keeper's lock.
  bool copy_changes(snapshotter::OpenFiles open_files, const exec::ReservedNames& reserved_names,
                    int root, int folder);
  /// Returns a sealed layer with the files of the last pass, which must have finished in its
  /// freeze.
  std::string commit_live_snapshot();
  bool has_live_snapshot() const;
  /// Returns the snapshotter, from the first live snapshot until `forget_live_snapshots`.
  const SnapshotterClient* snapshotter() const { return snapshotter_ ? &*snapshotter_ : nullptr; }
  bool is_copying() const { return snapshotter_ && snapshotter_->is_copying(); }
  /// If a pass has failed, the next `copy_changes` throws its error.
  void read_snapshotter_messages();
  /// Gives up the live snapshot that is being copied, if there is one.
  void cancel_live_snapshot();
  /// Ends the snapshotter, so that the next live snapshot copies the whole writable layer.
  void forget_live_snapshots();
  /// Fails if the disk is full, or if one more layer could not be mounted.
  void require_room() const;
  /// Makes the latest seal or live snapshot permanent, once a listed snapshot uses its layer.
  void keep_snapshot() { undoable_.clear(); }
  /// Unseals the layer or, on a full disk, drops the live snapshot's copy, unless `keep_snapshot`
  /// was called.
  void undo_snapshot();

  /// Returns the layer that shows the sandbox's files.
  std::string top() const { return store::require_layer(*store_, path_); }
  /// Whether the top layer has this name in its root directory.
  bool has_in_root(const std::string& name) const;
  /// Deletes the files whose names match from the writable layer. While the sandbox runs, that must
  /// be done through its mounted `root`; otherwise `root` is -1.
  void remove_files(const std::function<bool(const std::string& name)>& is_wanted, int root) const;

  /// Returns the writable layer's directory, while it is mounted.
  int upper() const { return mounted_.at(0).lock.fd(); }
  /// Returns the bytes that count against the disk limit.
  std::uint64_t bytes_changed() const;

 private:
  const store::Store* store_;
  std::string path_;
  store::Stack mounted_;
  std::size_t depth_ = 0;
  std::optional<SnapshotterClient> snapshotter_;
  std::optional<Error> failed_pass_;
  /// The layer of the latest seal or live snapshot, while `undo_snapshot` may take it back.
  std::string undoable_;

  /// Runs `action`, and ends the snapshotter if that fails and it cannot go on.
  void with_snapshotter(const std::function<void(SnapshotterClient&)>& action);
};

/// Maintains the store at a low priority, which this process then keeps. If `sealed` is given, it
/// also prunes the layers from there down, and merges them when they have grown deep.
void become_maintenance_process(const store::Store& store, const std::string& sealed = {});

/// Runs `become_maintenance_process` in a child.
void fork_maintenance_process(const store::Store& store, const std::string& sealed);

}  // namespace sandfork::keeper
