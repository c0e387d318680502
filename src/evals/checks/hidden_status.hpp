// A shell gives a pipeline or a list the status of its last command, so `pytest | tail` always
// succeeds. Running checks with `pipefail` or `set -e` is no cure: not every /bin/sh has the first,
// and both would fail sound checks such as `program | grep -q word` and `program; test $? = 3`.
#pragma once

#include <string>

namespace sandfork::evals {

/// Says how the script hides the status of a command behind one that only passes text on or prints
/// it, and how to mend that. Empty if it does not.
std::string find_hidden_status(const std::string& script);

}  // namespace sandfork::evals
