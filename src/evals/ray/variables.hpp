#pragma once

#include "evals/ray/protocol.hpp"
#include "evals/runner/plan.hpp"

namespace sandfork::ray {

/// Those of our variables that an attempt reads, and no others: the keys and URLs of its models,
/// its secrets, and each `${VAR}` of its settings.
Variables variables_for(const std::filesystem::path& project, const evals::Plan::Pairing& pairing);

/// Sets them in this process, and returns what they were.
Variables exchange_variables(const Variables& variables);

}  // namespace sandfork::ray
