// Locks and reads the folder of one run. runs.cpp also implements the public class `Runs`.
#pragma once

#include <filesystem>
#include <string>

#include <sandfork/evals.hpp>

#include "base/json/json.hpp"
#include "base/sys/lock.hpp"

namespace sandfork::evals {

/// Keeps other processes from adding to the run or removing it. Fails if another has the lock.
Lock hold_run(const std::filesystem::path& project, const std::string& id);
Json read_run_file(const std::filesystem::path& project, const std::string& id);
/// `folder` need not be in a project yet.
Run read_run_in(const std::filesystem::path& folder);

}  // namespace sandfork::evals
