// Merges layers to keep stacks shallow. The kernel mounts at most 500, and each costs some speed.
#pragma once

#include <string>

#include "local/common/store/store.hpp"

namespace sandfork::store {

/// A merge in the background gives way to another merge, and waits for its turn to call `syncfs`.
enum class Urgency { now, background };

/// Merges runs of layers of a similar size, from the sealed layer `top` down. What each layer shows
/// stays the same. Only one process at a time merges in a store. Returns whether it merged any.
bool merge_deep_layers(const Store& store, const std::string& top, Urgency urgency);

}  // namespace sandfork::store
