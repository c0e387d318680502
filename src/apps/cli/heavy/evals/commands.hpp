// The commands that run agents and evals and show their results. Every build of the heavy program
// has them.
#pragma once

#include <memory>
#include <string>

#include <sandfork/evals.hpp>

#include "apps/cli/program.hpp"
#include "evals/runner/runner.hpp"

namespace sandfork::cli {

/// Makes the executor that runs the attempts of `eval --ray` on a cluster.
using MakeRayExecutor = std::unique_ptr<evals::RemoteExecutor> (*)(const Arguments&);

/// Returns `eval`, and the commands of `agent_commands` and `runs_commands`.
HeavyCommands eval_commands(MakeRayExecutor make_executor);
HeavyCommands agent_commands();
HeavyCommands runs_commands();

/// Appends the options that `agent`, `continue` and `eval` share.
Parameters with_model_parameters(Parameters parameters);

// These functions are in summary.cpp. They return whole lines that are safe to show on a terminal.
std::string describe(const Attempt& attempt);
std::string describe(const Run& run);

}  // namespace sandfork::cli
