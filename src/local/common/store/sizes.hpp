// How much of the disk things take.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include <sandfork/storage.hpp>

#include "local/common/store/stack.hpp"

namespace sandfork::store {

/// Measured once, and then kept in the layer.
std::uint64_t sealed_size(const Store& store, const Pin& layer);
void forget_size(const Store& store, const std::string& layer);

/// The bytes that `now` has added to `origin` or changed in it. It may be changing as we look.
std::uint64_t size_of_changes(const Store& store, const Stack& origin, const Stack& now);

/// Calls `on_layer` before each layer that it measures.
std::vector<DiskUsage> measure_store(const Store& store, const std::function<void()>& on_layer);

}  // namespace sandfork::store
