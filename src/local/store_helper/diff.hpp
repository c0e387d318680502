// Comparing the files of two stacks. The layers that they share cost nothing.
#pragma once

#include <functional>
#include <set>
#include <vector>

#include "api/workspace_diff.hpp"
#include "local/common/store/protocol.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

// `require_wanted` throws if the caller has given up. Only the store helper has these functions.

/// The changes have absolute paths. Files with a name in `left_out` are not listed.
std::vector<FileDiff> find_changes(const Store& store, const Diff& request,
                                   const std::function<void()>& require_wanted,
                                   const std::set<std::string>& left_out = {});
std::vector<FileDiff> find_changes(const Store& store, const DiffWorkspace& request,
                                   const std::function<void()>& require_wanted);

}  // namespace sandfork::store
