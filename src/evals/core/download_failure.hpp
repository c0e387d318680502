// Telling a registry that is down from a package that does not exist. Both make a package manager
// exit with 1, and its requests are encrypted, so only its own words say which it was.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <sandfork/sandbox.hpp>

#include "environments/template.hpp"

namespace sandfork::evals {

/// The first line in which pip, uv, npm, apt, curl or git says that a server could not be reached,
/// or that it answered with 429 or a 5xx. Empty if there is none.
std::string find_failed_download(std::string_view output);

/// The same for a command that has just run in this sandbox. It is empty if the sandbox's network
/// policy is why the download failed. Only a verbose pip tells a 5xx from a 404, so this may call
/// `run_again`, which runs the command with further variables and returns its output.
std::string find_outage(const Sandbox& sandbox, std::string_view output,
                        const std::function<std::string(const Env&)>& run_again);

/// The set-up for grading has failed, and `find_outage` has found the cause.
class SetupOutage : public environments::StepFailure {
 public:
  using StepFailure::StepFailure;
};

}  // namespace sandfork::evals
