#pragma once

#include <vector>

#include "remote/core/declaration.hpp"

namespace sandfork::remote {

/// Of every provider but `local`.
std::vector<const Declaration*> declarations();
const Declaration& declaration_of(const std::string& name);

/// Of all providers, as rows of cells under a row of their names.
std::vector<std::vector<std::string>> capability_table();

}  // namespace sandfork::remote
