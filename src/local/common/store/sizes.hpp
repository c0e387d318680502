// Measures the disk space of layers, of a sandbox's changes, and of the whole store.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <sandfork/storage.hpp>

#include "local/common/store/layers.hpp"

namespace sandfork::store {

/// Returns the size of a sealed layer, which is measured once and then cached in its folder.
std::uint64_t sealed_size(const Store& store, const Pin& layer);
/// Call this after each change to a sealed layer.
void forget_size(const Store& store, const std::string& layer);

/// Returns the bytes that `now` has added to `origin` or changed. `now` may still be changing.
std::uint64_t size_of_changes(const Store& store, const Stack& origin, const Stack& now);

/// Returns the rows of `sandfork df`. Calls `on_layer` before each layer that it measures.
std::vector<DiskUsage> measure_store(const Store& store, const std::function<void()>& on_layer);

}  // namespace sandfork::store
