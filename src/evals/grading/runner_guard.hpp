// Keeps the files that an agent wrote from replacing Python's test runners. It also finds the
// modules that the agent added, which the tampering flags use too.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <sandfork/diff.hpp>
#include <sandfork/sandbox.hpp>

namespace sandfork::evals {

struct AddedModule {
  /// The changed file, relative to the workspace.
  std::string path{};
  /// Python imports it as `name` if `folder` is on its path. The top of the workspace is "".
  std::string folder{};
  std::string name{};
};

/// Returns the added source, bytecode, extension modules, packages and symlinks. It leaves out
/// `site-packages` folders, and a module that only replaces a deleted one of the same name.
std::vector<AddedModule> added_modules(const std::vector<Change>& changes);

/// Whether the change adds the entry points of a distribution, outside a `site-packages` folder.
bool adds_entry_points(const Change& change);

/// Whether some version of Python imports the module through PYTHONPATH before our guard can run.
bool is_startup_module(std::string_view name);

/// Writes the guard into a grading sandbox, and returns the variables to set for each check's
/// command. `changes` are those of the attempt, with paths from the workspace. Only the modules
/// that the agent added are kept from the runners, so a workspace that is pytest still tests
/// itself. Call it after the set-up command for grading, so that it finds a Python which that
/// installs. In the workspace it writes only to the `site-packages` of a virtual environment.
Env guard_test_runners(const Sandbox& sandbox, const std::string& workspace,
                       const std::vector<Change>& changes);

}  // namespace sandfork::evals
