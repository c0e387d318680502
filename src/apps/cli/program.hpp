// There are two programs. Loading libcurl and libarchive takes longer than making a sandbox, so
// `sandfork` has neither, and hands the commands that need them over to `sandfork-heavy`.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "apps/cli/command_spec.hpp"

namespace sandfork::cli {

/// Of the heavy commands, by name.
using Handlers = std::map<std::string, std::function<int(const Arguments&)>>;

/// With the same words, as git does.
[[noreturn]] void hand_over_to_heavy_program();

/// For the part of a light command that needs the heavy program. It runs the handler of that name.
int run_heavy(const std::string& name, const Arguments& arguments);

[[noreturn]] void run_program(const std::vector<std::string>& words, const Handlers& handlers);

}  // namespace sandfork::cli
