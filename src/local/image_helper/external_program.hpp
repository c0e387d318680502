// Runs the programs that pull, push and build images, and passes their output on line by line.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/sys/process.hpp"
#include "local/common/store/helper.hpp"

namespace sandfork::images {

/// Returns a program's path, or fails with advice to install the Debian package of the same name.
std::string require_tool(const std::string& name, const std::string& purpose);

struct ToolRun {
  std::vector<std::string> argv{};
  /// The program's stderr goes to `on_line`, and so does its stdout unless `spawn` redirects it.
  SpawnOptions spawn{};
  std::function<void(const std::string&)> on_line = [](const std::string&) {};
  /// A function that is called at least twice a second.
  std::function<void()> on_tick = [] {};
};

struct ToolResult {
  int status = 0;
  std::string last_line{};
  /// The program's stdout, which only `run_tool_for_output` collects.
  std::string output{};
};

/// If the client gives up, the program gets time to clean up after itself.
ToolResult run_tool(ToolRun run, const store::ProgressReporter& reporter);
ToolResult run_tool_for_output(ToolRun run, const store::ProgressReporter& reporter);

}  // namespace sandfork::images
