#pragma once

#include <functional>
#include <string>
#include <vector>

#include <sandfork/storage.hpp>

#include "local/common/store/store.hpp"

namespace sandfork::store {

/// Does all that `tidy` does and waits for it, and looks through the whole store for what crashes
/// left. Returns what it removed.
std::vector<Finding> collect_garbage(const Store& store,
                                     const std::function<void(const std::string&)>& on_step);

/// Clears what an earlier keeper left of a sandbox. The caller must hold the lock on its folder.
void clear_after_keeper(const Store& store, const std::string& id);

}  // namespace sandfork::store
