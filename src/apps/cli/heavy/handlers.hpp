#pragma once

#include "apps/cli/program.hpp"

namespace sandfork::cli {

Handlers agent_handlers();
Handlers bench_handlers();
Handlers eval_handlers();
Handlers provider_handlers();
Handlers runs_handlers();
Handlers serve_handlers();

}  // namespace sandfork::cli
