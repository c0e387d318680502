// A snapshot that has some paths of one snapshot, and the rest of another.
#pragma once

#include <functional>

#include "local/common/store/protocol.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

/// Publishes the snapshot. `require_wanted` throws if the caller has given up. Only the store
/// helper has this function.
void graft(const Store& store, const Graft& request, const std::function<void()>& require_wanted);

}  // namespace sandfork::store
