// The layers under a sandbox or snapshot, as they are at one moment.
//
// A merge can give a layer another tree and another base, and so free those that were between. A
// shared lock on a tree keeps it from being deleted while it is mounted or read.
#pragma once

#include <string>
#include <vector>

#include "base/sys/lock.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

struct Pin {
  std::string layer;
  /// On its tree.
  Lock lock;
};

/// The topmost first.
using Stack = std::vector<Pin>;

// Something must hold the layer that is named.

Pin pin_tree(const Store& store, const std::string& layer);
Stack pin_stack(const Store& store, const std::string& top);

/// Whether each tree is still at its layer's path.
bool is_current(const Store& store, const Stack& stack);

}  // namespace sandfork::store
