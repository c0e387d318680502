// Notices the ways in which an agent may have swayed the commands that check its work.
#pragma once

#include <string>
#include <vector>

#include <sandfork/experiment.hpp>

namespace sandfork::evals {

/// Returns one sentence for each sign of tampering, for `Attempt::flags`. It reads the attempt's
/// `changes`, `patch`, `ignored_patch` and `workspace`. `commands` come from the `run` checks.
std::vector<std::string> flag_tampering(const Attempt& attempt,
                                        const std::vector<std::string>& commands);

}  // namespace sandfork::evals
