#pragma once

#include <vector>

#include <sandfork/storage.hpp>

#include "base/wait.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

/// Finds records that cannot be read, layers that are missing or could be deleted too early, and
/// what a power cut interrupted. It does not read the files in layers, so it needs no namespace.
std::vector<Finding> check_store(const Store& store, const WaitContext& wait_context);

}  // namespace sandfork::store
