// What these commands do is in cli/heavy.
#include "apps/cli/commands.hpp"
#include "apps/cli/env_options.hpp"
#include "apps/cli/network_options.hpp"
#include "apps/cli/providers.hpp"

namespace sandfork::cli {
namespace {

using enum Parameter::Count;

CommandSpec heavy(std::string name, std::string help, Parameters parameters) {
  return {.name = std::move(name),
          .help = std::move(help),
          .parameters = std::move(parameters),
          .is_heavy = true};
}

CommandSpec with_agents(std::string name, std::string help, Parameters parameters) {
  parameters.insert(parameters.end(),
                    {{"--script", "FILE", "Answer from this script, in place of the model"},
                     {"--record", "FILE", "Add the model's answers to this file"},
                     {"--replay", "FILE", "Answer from that file, in place of the model"},
                     trust_host_ca_flag(),
                     json_flag()});
  CommandSpec command = heavy(std::move(name), std::move(help), std::move(parameters));
  command.kind = CommandSpec::Kind::gives_verdict;
  return command;
}

}  // namespace

CommandSpecs agent_commands() {
  const Parameter model{"--model", "MODEL", "Default: the experiment's, or the agent's own"};
  const Parameter timeout{"--timeout", "DURATION", "Stop the agent after this long"};
  const Parameter baseline{"--baseline", "EXPERIMENT", "Say how the others compare with this one"};
  const Parameter provider = provider_option("Where sandboxes run, whatever the files say");
  const std::string prompt = "What to do. With -, it is read from stdin";
  return {
      with_agents(
          "agent",
          "Give a coding agent one prompt; print what it does, its diff and its snapshot's id",
          {positional("KIND", "claude-code, codex or bub. Leave it out with --experiment",
                      optional),
           positional("PROMPT", prompt, optional),
           {"--experiment", "NAME", "The agent of experiments/NAME.toml"},
           model,
           provider,
           {"--in", "ID", "Work in this sandbox, not in a new one of the project's"},
           timeout}),
      with_agents(
          "eval", "Run experiments on evals, and sum up the results",
          {positional("EXPERIMENT",
                      "Of experiments/, or oracle or nop. Default: all of experiments/", any),
           {"--only", "GLOB", "Only these evals; with ! in front, not these", any},
           {"--tasks", "DIR", "Harbor's tasks in this folder, in place of evals/"},
           provider,
           {"--parallel", "N", "How many attempts at once (default: 4, or the cluster's CPUs)"},
           {"--ray", "ADDRESS", "Make the attempts on this Ray cluster: HOST:PORT, or auto"},
           {"--registry", "REPOSITORY", "For its snapshots (default: $SANDFORK_REGISTRY)"},
           {"--resume", "RUN", "Make the attempts that this run lacks, and those that errored"},
           {"--regrade", "RUN", "Make the checks again on its snapshots, without the agent"},
           baseline,
           {"--fail-under", "RATE", "Fail only if a pass rate is below this, such as 0.8 or 80%"},
           {"--junit", "FILE", "Write JUnit XML"}}),
      heavy("view", "Serve a run's report on loopback, or write it to a file",
            {positional("RUN", "Default: the latest", optional),
             {"--out", "FILE", "Write one HTML file, and serve nothing"},
             baseline}),
      with_agents("continue",
                  "Carry on from a turn's snapshot with another prompt, and grade the result",
                  {positional("SNAPSHOT", "Of a turn in one of the project's runs"),
                   positional("PROMPT", prompt), model, timeout}),
      {"runs", "List, remove and move the project's runs"},
      heavy("runs ls", "List the runs", {json_flag()}),
      heavy("runs rm", "Remove runs, with their snapshots",
            {positional("RUN", "Its id, or the start of that", at_least_one)}),
      heavy("runs export", "Write a run and its snapshots to one file",
            {positional("RUN", "Its id, or the start of that"), positional("FILE", "Where to"),
             with_env_flag()}),
      heavy("runs import", "Add an exported run to this project, and print its id",
            {positional("FILE", "From `runs export`")}),
  };
}

}  // namespace sandfork::cli
