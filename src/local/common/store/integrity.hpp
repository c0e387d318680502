// The consistency check behind `sandfork check`.
#pragma once

#include <vector>

#include <sandfork/storage.hpp>

#include "base/wait.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

/// Finds unreadable records, layers that are missing or could be deleted too early, and items that
/// a power cut interrupted. It reads no files in layers, so it needs no user namespace.
std::vector<Finding> check_store(const Store& store, const WaitContext& wait_context);

}  // namespace sandfork::store
