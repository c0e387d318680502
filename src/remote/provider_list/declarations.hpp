// The list of providers. A new remote provider is added to `declarations` in providers.cpp.
#pragma once

#include <vector>

#include "remote/core/declaration.hpp"

namespace sandfork::remote {

/// Returns the declarations of all providers except `local`.
std::vector<const Declaration*> declarations();
const Declaration& declaration_of(const std::string& name);

/// Returns a row of the providers' names, and then a row for each capability.
std::vector<std::vector<std::string>> capability_table();

}  // namespace sandfork::remote
