// Running the programs that pull, push and build images.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/sys/process.hpp"
#include "local/common/store/helper.hpp"

namespace sandfork::images {

/// Returns its path, or fails with the name of the package, which is its own.
std::string require_tool(const std::string& name, const std::string& purpose);

struct ToolRun {
  std::vector<std::string> argv{};
  /// Its stderr, and its stdout unless that is given here, go to `on_line`.
  SpawnOptions spawn{};
  std::function<void(const std::string&)> on_line = [](const std::string&) {};
  /// Called at least twice a second.
  std::function<void()> on_tick = [] {};
};

struct ToolResult {
  int status = 0;
  std::string last_line{};
  /// From `run_tool_for_output`.
  std::string output{};
};

/// If the client gives up, the program gets time to clean up after itself.
ToolResult run_tool(ToolRun run, const store::Reporter& reporter);
ToolResult run_tool_for_output(ToolRun run, const store::Reporter& reporter);

}  // namespace sandfork::images
