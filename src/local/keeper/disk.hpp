#pragma once

#include <functional>
#include <set>
#include <string>

#include "local/common/isolation/root_filesystem.hpp"
#include "local/common/store/live_snapshot.hpp"
#include "local/common/store/stack.hpp"

namespace sandfork::keeper {

/// The layers of one sandbox. Its topmost is the writable one, unless that is sealed.
class Disk {
 public:
  /// `path` is the sandbox's folder, from the store.
  Disk(const store::Store& store, std::string path) : store_(&store), path_(std::move(path)) {}

  const std::string& path() const { return path_; }
  void move_to(std::string path) { path_ = std::move(path); }

  /// Makes a writable layer on `base` that link of the sandbox.
  void add_layer(const std::string& base, const char* link) const;

  /// The overlay whose top is that link. Its layers stay on disk until `release`.
  isolation::Overlay prepare_overlay(const char* link);
  /// False if a merge has moved a layer since then, so that the paths may have led elsewhere.
  bool is_current() const { return store::is_current(*store_, mounted_); }
  void release();

  // These two return a layer that shows the sandbox's files as they are now.

  /// Nothing may be able to write any more.
  std::string seal();
  /// The processes must be frozen. The arguments are as for `store::Capture`.
  std::string capture(std::set<ino_t> untimed, std::set<std::string> unfinished);
  bool has_capture() const { return manifest_.type != 0; }
  /// Fails if the disk is full, or if one more layer could not be mounted.
  void require_room() const;
  /// For when a snapshot that anyone can find has the latest of those layers.
  void keep_snapshot() { undoable_.clear(); }
  /// Otherwise, this unseals the layer that was sealed, or drops the copy that was captured.
  void undo_snapshot();

  /// The layer that shows the sandbox's files. It is the writable one, unless it is sealed.
  std::string top() const { return store::require_layer(*store_, path_); }
  /// Whether that layer has this name in its root directory.
  bool has_in_root(const std::string& name) const;
  /// Deletes the files with such names from the writable layer. While the sandbox runs, that must
  /// be done through its `root`; otherwise `root` is -1.
  void remove_files(const std::function<bool(const std::string& name)>& is_wanted, int root) const;

  /// The writable layer's files, while it is mounted.
  int upper() const { return mounted_.at(0).lock.fd(); }
  /// What counts against the limit on disk.
  std::uint64_t bytes_changed() const;

 private:
  const store::Store* store_;
  std::string path_;
  store::Stack mounted_;
  std::size_t depth_ = 0;
  /// Of the link `captured`.
  store::Manifest manifest_;
  /// The layer that `seal` or `capture` last made, while `undo_snapshot` may take it back.
  std::string undoable_;

  void forget_captures();
};

}  // namespace sandfork::keeper
