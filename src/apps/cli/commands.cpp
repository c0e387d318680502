#include "apps/cli/commands.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

namespace sandfork::cli {

Parameter positional(std::string name, std::string help, Parameter::Count count) {
  return {.name = std::move(name), .help = std::move(help), .count = count};
}

Parameter sandbox_argument() { return positional("ID", "The sandbox's id or name"); }

Parameter json_flag() { return {.name = "--json", .help = "Print JSON"}; }

CommandSpecs all_commands() {
  CommandSpecs all;
  for (const auto group : {sandbox_commands, inspect_commands, exec_commands, process_commands,
                           copy_commands, network_commands, environment_commands, agent_commands,
                           snapshot_commands, diff_commands, image_commands, storage_commands,
                           bench_commands, serve_commands, doctor_commands, completion_commands}) {
    std::ranges::move(group(), std::back_inserter(all));
  }
  return all;
}

}  // namespace sandfork::cli
