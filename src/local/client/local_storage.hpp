#pragma once

#include <vector>

#include <sandfork/storage.hpp>

#include "local/common/store/store.hpp"

namespace sandfork::local_provider {

std::vector<DiskUsage> disk_usage(const store::Store& store, const TaskOptions& options);
std::vector<Finding> collect_garbage(const store::Store& store, const TaskOptions& options);

}  // namespace sandfork::local_provider
