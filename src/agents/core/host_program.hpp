#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include <sandfork/types.hpp>

namespace sandfork::agents {

struct HostRun {
  int status = 0;
  std::string out{};
  /// The end of its stderr, as one line.
  std::string complaint{};
};

/// With our variables and `env`, and with no terminal to ask questions on. `argv[0]` is looked up
/// in `PATH`.
HostRun run_on_host(std::vector<std::string> argv, const Env& env, const std::stop_token& stop);

/// The last lines of a program's output, as one that is safe to show.
std::string last_words(std::string_view output);

}  // namespace sandfork::agents
