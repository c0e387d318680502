// The work that is kept off callers' paths. It needs the outer namespace.
#pragma once

#include "store/store.hpp"

namespace sandfork::store {

/// Deletes what is in the trash, and the layers that only it held. Waits for anyone else doing so.
void empty_trash(const Store& store);

/// Empties the trash and flushes what is queued, unless another process already is. That process
/// then does this caller's share too.
void tidy(const Store& store);

}  // namespace sandfork::store
