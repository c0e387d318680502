// Frees the old versions of files that only deleted snapshots showed.
//
// A deleted snapshot's layer stays while a later layer stands on it. Once that later layer is its
// only holder, nothing can see the files which that layer hides, and pruning deletes them. Unlike a
// merge it copies nothing, and it is safe while the layers are mounted.
#pragma once

#include <string>

#include "local/common/store/layers.hpp"

namespace sandfork::store {

/// Whether `upper` replaces or deletes any regular file of `lower`.
bool hides_a_file(const Pin& upper, const Pin& lower);

/// Lets a layer that a sandbox has sealed be pruned. An image's layers never are.
void allow_pruning(const Store& store, const std::string& layer);
/// A merge calls this for each layer that it takes out of a stack. A sandbox may have mounted that
/// layer and yet no longer hold it.
void forbid_pruning(const Store& store, const std::string& layer);
/// Waits for any pruning of the layer to end, and allows none while the pin lasts.
void keep_whole(const Store& store, Pin& pin);

/// Prunes the layers below the sealed layer `top`.
void prune_layers(const Store& store, const std::string& top);

}  // namespace sandfork::store
