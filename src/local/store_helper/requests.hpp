// The functions that serve the store helper's requests to compare and to combine stacks of layers.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "api/workspace_diff.hpp"
#include "local/common/store/protocol.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

// `check_cancelled` throws if the client has given up.

/// The changes have absolute paths. Files with a name in `left_out` are not listed.
std::vector<FileDiff> find_changes(const Store& store, const Diff& request,
                                   const std::function<void()>& check_cancelled,
                                   const std::set<std::string>& left_out = {});
std::vector<FileDiff> find_changes(const Store& store, const DiffWorkspace& request,
                                   const std::function<void()>& check_cancelled);

/// Publishes a snapshot that has some paths of one snapshot and the rest of another.
void combine_snapshots(const Store& store, const CombineSnapshots& request,
                       const std::function<void()>& check_cancelled);

}  // namespace sandfork::store
