// Our own procedures, for what one small snapshot of an idle sandbox does not show.
#pragma once

#include "apps/bench/procedure.hpp"

namespace sandfork::bench {

std::vector<Procedure> hidden_cost_procedures();

}  // namespace sandfork::bench
