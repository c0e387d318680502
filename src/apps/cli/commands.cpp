#include "apps/cli/commands.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "apps/cli/program.hpp"

namespace sandfork::cli {
namespace {

CommandSpec heavy(std::string name, std::string help,
                  CommandSpec::Kind kind = CommandSpec::Kind::plain) {
  return {.name = std::move(name), .help = std::move(help), .kind = kind, .is_heavy = true};
}

/// Lists the heavy program's commands for the overview. Each has its options and its handler in the
/// file that is named above it.
CommandSpecs heavy_command_index() {
  using enum CommandSpec::Kind;
  return {
      // heavy/evals/agent_commands.cpp
      heavy("agent", "Give a coding agent one prompt; print its steps, diff and snapshot id",
            gives_verdict),
      heavy("continue", "Give an agent another prompt from a turn's snapshot, and grade the result",
            gives_verdict),
      // heavy/evals/eval_command.cpp
      heavy("eval", "Run experiments on evals, and summarize the results", gives_verdict),
      // heavy/evals/runs_commands.cpp
      heavy("view", "Serve a run's report on localhost, or write it to a file"),
      {"runs", "List, remove, export and import the project's runs"},
      heavy("runs ls", "List the runs"),
      heavy("runs rm", "Remove runs, with their snapshots"),
      heavy("runs export", "Write a run and its snapshots to one file"),
      heavy("runs import", "Add an exported run to this project, and print its id"),
      // heavy/bench_command.cpp
      heavy("bench", "Run a benchmark on one or more providers, and rank them"),
      // heavy/serve_command.cpp
      heavy("serve", "Serve E2B's API, and print the variables that point its SDKs here"),
      // heavy/providers_commands.cpp
      heavy("providers", "Show what each provider can do; `providers check NAME` tests one"),
      heavy("providers check",
            "Test that a provider works. A hosted one charges for a few sandboxes")};
}

}  // namespace

CommandSpecs all_commands() {
  CommandSpecs all;
  for (const auto group : {sandbox_commands, process_commands, file_commands, network_commands,
                           environment_commands, snapshot_commands, image_commands,
                           heavy_command_index, maintenance_commands, completion_commands}) {
    std::ranges::move(group(), std::back_inserter(all));
  }
  if (const auto& parts = heavy_parts()) {
    for (const HeavyCommand& each : parts->commands) {
      CommandSpec& command = *std::ranges::find(all, each.name, &CommandSpec::name);
      std::ranges::copy(each.parameters, std::back_inserter(command.parameters));
      command.run = each.run;
    }
  }
  return all;
}

}  // namespace sandfork::cli
