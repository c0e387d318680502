// Finding the layer that shows a stack of OCI layers, by the digest of that stack. An entry holds
// nothing: it leads nowhere once its layer has gone.
#pragma once

#include <optional>
#include <string>

#include "local/common/store/store.hpp"

namespace sandfork::store {

/// The layer may have been deleted.
std::optional<std::string> find_chain(const Store& store, const std::string& digits);
/// The layer's files must be on disk.
void note_chain(const Store& store, const std::string& digits, const std::string& layer);
void sweep_chains(const Store& store);

}  // namespace sandfork::store
