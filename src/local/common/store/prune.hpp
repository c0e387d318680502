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

/// Goes up from a layer for as long as a sealed layer is the only holder, and returns the last.
std::string last_sole_holder(const Store& store, std::string layer);

/// Prunes the layers below the sealed layer `top`. What a reader, a merge or a crash keeps it from
/// deleting is left to the next call.
void prune_layers(const Store& store, const std::string& top);

}  // namespace sandfork::store
