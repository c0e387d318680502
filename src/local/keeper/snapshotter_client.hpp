// Starts the snapshotter of a sandbox's writable layer, and leads it through its passes.
#pragma once

#include <optional>
#include <string>

#include "local/snapshotter/protocol.hpp"
#include "local/snapshotter/snapshotter.hpp"

namespace sandfork::keeper {

/// After a failure, call `forget_draft` if the snapshotter can go on, and else destroy the client.
class SnapshotterClient {
 public:
  /// The snapshotter shares the lock `folder`, so that no other keeper starts while it lives.
  SnapshotterClient(const store::Store& store, const snapshotter::Source& source, int folder);
  SnapshotterClient(SnapshotterClient&&) = default;
  SnapshotterClient& operator=(SnapshotterClient&&) = delete;
  ~SnapshotterClient();

  /// Starts a pass, and returns whether it has finished. If it has not, it goes on in the
  /// background. The sandbox must be frozen until this returns. `root` is its root directory.
  bool make_pass(snapshotter::OpenFiles open_files, int root);
  /// Turns the last pass into a layer, if `make_pass` has returned true.
  snapshotter::Committed commit();

  /// Has the snapshotter delete its draft. It counts as copying until it has.
  void cancel();
  void forget_draft();

  bool is_copying() const { return is_copying_; }
  /// Whether a snapshot has been begun and not yet committed.
  bool has_draft() const { return has_draft_; }
  const std::string& progress() const { return progress_; }
  /// Returns a descriptor that is readable when `read_messages` has work.
  int fd() const { return channel_.fd(); }
  void read_messages();

 private:
  Fd process_;
  Channel channel_;
  bool is_copying_ = false;
  bool has_draft_ = false;
  bool is_cancelling_ = false;
  bool is_catching_up_ = true;
  std::int64_t previous_thaw_ = 0;
  std::string progress_;
};

}  // namespace sandfork::keeper
