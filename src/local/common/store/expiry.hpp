// Stores the time at which a sandbox is to be paused or destroyed. It is a symlink in the sandbox's
// folder, so it changes in one step and needs no flush.
#pragma once

#include <optional>
#include <string>

#include "api/expiry.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

std::optional<Expiry> read_expiry(const Store& store, const std::string& sandbox_id);
void write_expiry(const Store& store, const std::string& sandbox_id, const Expiry& expiry);
/// Waits for the disk, so that a power cut cannot bring back an expiry that destroys the sandbox.
void remove_expiry(const Store& store, const std::string& sandbox_id);

}  // namespace sandfork::store
