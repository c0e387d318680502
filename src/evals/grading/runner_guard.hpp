// Keeps the files that an agent wrote from taking the place of Python's test runners.
#pragma once

#include <string>
#include <vector>

#include <sandfork/diff.hpp>
#include <sandfork/sandbox.hpp>

namespace sandfork::evals {

/// Writes the guard into a grading sandbox, and returns the variables to set for each check's
/// command. `changes` are those of the attempt, with paths from the workspace. Only the modules
/// that the agent added are kept from the runners, so a workspace that is pytest still tests
/// itself. Call it after the set-up command for grading, so that it finds a Python which that
/// installs. In the workspace it writes only to the `site-packages` of a virtual environment.
Env guard_test_runners(const Sandbox& sandbox, const std::string& workspace,
                       const std::vector<Change>& changes);

}  // namespace sandfork::evals
