#pragma once

#include <string>
#include <vector>

#include <sandfork/provider.hpp>

namespace sandfork::local_provider {

/// Checks each thing that local sandboxes need, then makes one to be sure.
std::vector<Diagnosis> diagnose_host(const std::string& home);

/// The part of it that only reads kernel settings. `proc` is where procfs is mounted.
std::vector<Diagnosis> diagnose_kernel(const std::string& proc, bool is_root);

}  // namespace sandfork::local_provider
