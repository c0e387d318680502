// Tells which of an attempt's changes give Python something new to import.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <sandfork/diff.hpp>

namespace sandfork::evals {

struct AddedModule {
  /// The changed file, from the workspace.
  std::string path{};
  /// Python imports it as `name` if `folder` is on its path. The top of the workspace is "".
  std::string folder{};
  std::string name{};
};

/// Source, bytecode, extension modules, packages and symlinks. It leaves out what is in a
/// `site-packages` folder, and a module that only replaces a deleted one of the same name.
std::vector<AddedModule> added_modules(const std::vector<Change>& changes);

/// Whether the change adds the entry points of a distribution, outside a `site-packages` folder.
bool adds_entry_points(const Change& change);

/// Whether some version of Python imports it through PYTHONPATH before any hook of ours can run.
bool is_startup_module(std::string_view name);

}  // namespace sandfork::evals
