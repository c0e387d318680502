// Things that should have ended, but whose keeper or owner died before it could see to that.
#pragma once

#include <vector>

#include <sandfork/storage.hpp>

#include "api/records/records.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

/// Moves the sandbox to the trash if it has no keeper, and its owner or its lifetime has ended.
/// Returns whether it did.
bool discard_if_abandoned(const Store& store, const records::SandboxRecord& sandbox);

/// Does that for every sandbox, and for every temporary snapshot.
std::vector<Finding> discard_abandoned(const Store& store);

}  // namespace sandfork::store
