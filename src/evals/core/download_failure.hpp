// Tells a registry that is down from a package that does not exist. Both make a package manager
// exit with 1, and its requests are encrypted, so only its output says which it was.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <sandfork/sandbox.hpp>

#include "environments/template.hpp"

namespace sandfork::evals {

/// Returns the first line in which pip, uv, npm, apt, curl or git says that a server could not be
/// reached, or that it answered with 429 or a 5xx. Returns "" if there is none.
std::string find_failed_download(std::string_view output);

/// Applies `find_failed_download` to a command that has just run in the sandbox, but returns "" if
/// the network policy blocked the download. Only a verbose pip tells a 5xx from a 404, so this may
/// call `run_again`, which runs the command with more variables and returns its output.
std::string find_outage(const Sandbox& sandbox, std::string_view output,
                        const std::function<std::string(const Env&)>& run_again);

/// Thrown when the set-up command for grading fails and `find_outage` has found the cause.
class SetupOutage : public environments::StepFailure {
 public:
  using StepFailure::StepFailure;
};

}  // namespace sandfork::evals
