// Keeps the files that an agent wrote from taking the place of Python's test runners.
#pragma once

#include <string>
#include <vector>

#include <sandfork/diff.hpp>
#include <sandfork/sandbox.hpp>

namespace sandfork::evals {

/// Writes the guard into a grading sandbox, outside the workspace, and returns the variables to set
/// for each check's command. `changes` are those of the attempt, with paths from the workspace.
/// Call it after the set-up command for grading, so that it finds a Python which that installs.
Env guard_test_runners(const Sandbox& sandbox, const std::string& workspace,
                       const std::vector<Change>& changes);

}  // namespace sandfork::evals
