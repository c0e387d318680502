#pragma once

#include <sandfork/sandbox.hpp>

#include "store/records.hpp"
#include "store/store.hpp"

namespace sandfork::local_provider {

/// Works out the new sandbox's record, and starts the keeper that makes it.
store::SandboxRecord create_in_store(const store::Store& store, const CreateOptions& options);

}  // namespace sandfork::local_provider
