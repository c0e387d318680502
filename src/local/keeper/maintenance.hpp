#pragma once

#include <string>

#include "local/common/store/store.hpp"

namespace sandfork::keeper {

/// Tidies the store at a low priority, which this process then keeps. Also merges the layers from
/// `sealed` down, if that is given and they have grown deep.
void become_maintenance_process(const store::Store& store, const std::string& sealed = {});

/// Does that in a child.
void fork_janitor(const store::Store& store, const std::string& sealed);

}  // namespace sandfork::keeper
