#pragma once

#include <sandfork/sandbox.hpp>

#include "api/records/records.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::local_provider {

/// Works out the new sandbox's record, and starts the keeper that makes it.
records::SandboxRecord create_in_store(const store::Store& store, const CreateOptions& options);

}  // namespace sandfork::local_provider
