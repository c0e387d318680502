#include <unistd.h>

#include "apps/cli/commands.hpp"
#include "apps/cli/create_options.hpp"
#include "apps/cli/env_options.hpp"
#include "apps/cli/foreground.hpp"
#include "apps/cli/network_options.hpp"
#include "apps/cli/network_report.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/program.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/values.hpp"
#include "base/errors.hpp"

namespace sandfork::cli {
namespace {

Parameters with_stream_parameters(Parameters parameters) {
  using enum Parameter::Count;
  parameters.push_back({"--interactive", "", "Pass stdin to the command", optional, "-i"});
  parameters.push_back({"--tty", "", "Run the command on a terminal", optional, "-t"});
  parameters.push_back({"--timeout", "DURATION", "Kill the command and all it started after this"});
  return parameters;
}

StartOptions stream_options(const Arguments& arguments) {
  StartOptions options{.open_stdin = arguments.has("--interactive")};
  if (arguments.has("--tty")) options.terminal = own_terminal_size();
  if (const auto timeout = arguments.find("--timeout")) {
    options.timeout = parse_duration("--timeout", *timeout);
  }
  return options;
}

int run_in_new_sandbox(const Arguments& arguments) {
  const StartOptions options = stream_options(arguments);
  const Sandbox sandbox = create_from(arguments, /*detached=*/false);
  const int status = run_in_foreground(sandbox, arguments.command, options);
  if (status > 0) best_effort([&] { print_refusals(sandbox.network().status()); });
  return status;
}

/// Returns the status to exit with, which is the command's own only if it could not be started.
int run_in_background(const Sandbox& sandbox, const Command& command, const StartOptions& options) {
  Process process = sandbox.processes().start(command, options);
  if (process.failed_to_start()) {
    const RunResult result = process.wait();
    print_aside(result.out + result.err);  // On a terminal, the reason is in `out`.
    return result.exit_code;
  }
  print(process.id() + "\n");
  return 0;
}

int exec(const Arguments& arguments) {
  StartOptions options = stream_options(arguments);
  options.env = env_from(arguments);
  options.cwd = arguments.find("--cwd").value_or("");
  options.user = arguments.find("--user").value_or("");
  const Sandbox sandbox = connect(arguments.get("ID"));
  return arguments.has("--detach") ? run_in_background(sandbox, arguments.command, options)
                                   : run_in_foreground(sandbox, arguments.command, options);
}

/// The sandbox of that name, or else a copy of the snapshot, which goes when the shell ends.
Sandbox open_for_shell(const std::string& id) {
  auto found = find_sandbox_or_snapshot(id);
  if (auto* sandbox = std::get_if<Sandbox>(&found)) return std::move(*sandbox);
  if (::isatty(STDERR_FILENO) != 0) {
    print_notice("this is a copy of the snapshot, and is discarded when the shell ends");
  }
  return create_sandbox({.provider = provider_of(id), .from = std::get<Snapshot>(found)});
}

int shell(const Arguments& arguments) {
  if (arguments.has("--with-tests")) return run_heavy("shell --with-tests", arguments);
  return open_shell(open_for_shell(arguments.get("ID")));
}

}  // namespace

CommandSpecs exec_commands() {
  using enum CommandSpec::Kind;
  Parameters exec_parameters = with_stream_parameters(context_parameters());
  exec_parameters.push_back({"--detach", "", "Run it in the background, and print its process id",
                             Parameter::Count::optional, "-d"});
  exec_parameters.push_back(sandbox_argument());
  return {
      {"run", "Run a command in a new sandbox, then destroy the sandbox",
       with_stream_parameters(create_parameters()), run_in_new_sandbox, runs_command},
      {"exec", "Run a command in a sandbox", exec_parameters, exec, runs_command},
      {"shell",
       "Open a shell in a sandbox, or in a throwaway copy of a snapshot",
       {positional("ID", "The id or name of a sandbox or snapshot"),
        {"--with-tests", "",
         "For a turn's snapshot: open the sandbox that its eval's checks run in"},
        trust_host_ca_flag()},
       shell,
       passes_status},
  };
}

}  // namespace sandfork::cli
