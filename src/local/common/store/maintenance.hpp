// The work that is kept off callers' paths. It needs the outer namespace.
#pragma once

#include <vector>

#include <sandfork/storage.hpp>

#include "local/common/store/store.hpp"

namespace sandfork::store {

/// Deletes what is in the trash, and the layers that only it held. Waits for anyone else doing so.
/// Returns what it could not delete.
std::vector<Finding> empty_trash(const Store& store);

/// Flushes what is queued, sweeps up after crashes, and empties the trash. If another process is at
/// one of these already, that process does this caller's share too.
void tidy(const Store& store);

/// A quick look, which needs no namespace: has such work been left lying, as after a crash?
bool needs_tidying(const Store& store);

}  // namespace sandfork::store
