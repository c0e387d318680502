// Merges layers to keep stacks shallow. The kernel mounts at most 500, and each costs some speed.
#pragma once

#include <string>

#include "local/common/store/store.hpp"

namespace sandfork::store {

/// `skip` is for background work, which also waits for its turn to flush the filesystem.
enum class IfBusy { wait, skip };

/// Merges runs of layers of a similar size, from the sealed layer `top` down. What each layer shows
/// stays the same. Only one process at a time merges in a store.
void merge_deep_layers(const Store& store, const std::string& top, IfBusy policy);

}  // namespace sandfork::store
