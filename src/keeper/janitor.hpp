#pragma once

#include "store/store.hpp"

namespace sandfork::keeper {

/// Tidies the store at a low priority, which this process then keeps.
void become_janitor(const store::Store& store);

/// Does that in a child.
void fork_janitor(const store::Store& store);

}  // namespace sandfork::keeper
