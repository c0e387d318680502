// The snapshotter: a child of the keeper that takes the live snapshots of one writable layer.
//
// It works in passes. Each begins while the sandbox is frozen, and copies what has changed into a
// draft layer. The keeper thaws the sandbox if a pass takes long, and starts another when it is
// done. The draft becomes a snapshot once a whole pass has fitted into one freeze.
#pragma once

#include <string>

#include "base/ipc/channel.hpp"
#include "exec/workers/file_worker.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::snapshotter {

struct Source {
  /// The writable layer's tree.
  int upper;
  /// The layer below it.
  std::string base;
  /// The sandbox's folder, relative to the store.
  std::string sandbox;
  exec::ReservedNames reserved_names;
};

/// Serves the keeper until it hangs up.
void serve(const store::Store& store, const Source& source, Channel& keeper);

}  // namespace sandfork::snapshotter
