// The commands that run programs in a sandbox (`run`, `exec` and `shell`), and those that work with
// background processes (`ps`, `logs`, `wait` and `kill`).
#include <unistd.h>

#include <ranges>

#include "apps/cli/commands.hpp"
#include "apps/cli/create_options.hpp"
#include "apps/cli/env_options.hpp"
#include "apps/cli/foreground.hpp"
#include "apps/cli/json.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/values.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::cli {
namespace {

Parameters with_stream_parameters(Parameters parameters) {
  using enum Parameter::Count;
  parameters.push_back({"--interactive", "", "Pass stdin to the command", optional, "-i"});
  parameters.push_back({"--tty", "", "Run the command on a terminal", optional, "-t"});
  parameters.push_back(
      {"--timeout", "DURATION", "Kill the command and its children after this long"});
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
  if (status > 0) succeeds([&] { print_refusals(sandbox.network().status()); });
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
  options.cwd = arguments.text("--cwd");
  options.user = arguments.text("--user");
  const Sandbox sandbox = connect(arguments.get("ID"));
  return arguments.has("--detach") ? run_in_background(sandbox, arguments.command, options)
                                   : run_in_foreground(sandbox, arguments.command, options);
}

/// Returns the sandbox of that name, or else a temporary sandbox made from the snapshot.
Sandbox open_for_shell(const std::string& id) {
  auto found = find_sandbox_or_snapshot(id);
  if (auto* sandbox = std::get_if<Sandbox>(&found)) return std::move(*sandbox);
  if (::isatty(STDERR_FILENO) != 0) {
    print_notice("this is a copy of the snapshot, and is discarded when the shell ends");
  }
  return create_sandbox({.provider = provider_of(id), .from = std::get<Snapshot>(found)});
}

std::string describe_status(const ProcessInfo& info) {
  if (!info.exit) return "running";
  std::string status = "exited " + std::to_string(info.exit->exit_code);
  if (info.exit->timed_out) status = "timed out";
  if (info.exit->out_of_memory) status = "out of memory";
  if (info.exit->out_of_disk) status = "out of disk";
  return info.left_children ? status + ", children running" : status;
}

int list_processes(const Arguments& arguments) {
  const auto processes = connect(arguments.get("ID")).processes().list();
  if (arguments.has("--json")) {
    print_json(processes);
    return 0;
  }
  constexpr std::size_t kLongestCommand = 200;
  Table table{{"ID", "PID", "STATUS", "STARTED", "COMMAND"}};
  for (const ProcessInfo& info : processes) {
    std::string command = join(info.argv, " ");
    if (command.size() > kLongestCommand) command.replace(kLongestCommand, command.size(), "...");
    table.push_back({info.id, std::to_string(info.pid), describe_status(info),
                     format_time(info.started), command});
  }
  print(align(table));
  return 0;
}

/// Finds a process by id or PID. PIDs are reused, so the newest match wins.
ProcessInfo find_process(const Processes& processes, const std::string& id) {
  const auto pid = parse_number<int>(id);
  const std::vector<ProcessInfo> all = processes.list();
  for (const ProcessInfo& info : std::views::reverse(all)) {
    if (info.id == id || info.pid == pid) return info;
  }
  fail(ErrorCode::not_found, "the sandbox has no process " + quote(id) + "; see `sandfork ps`");
}

Process attach(const Arguments& arguments) {
  const Processes processes = connect(arguments.get("ID")).processes();
  const std::string& id = arguments.get("PROCESS");
  return processes.attach(parse_number<int>(id) ? find_process(processes, id).id : id);
}

/// Returns nothing if the process is still running after `timeout`.
std::optional<Exit> await_exit(Process process, Timeout timeout) {
  const Deadline deadline = deadline_after(timeout);
  try {
    return process.wait({.timeout = timeout, .max_output = 0});
  } catch (const Error& error) {
    // A provider's own request can time out too, and that is a failure.
    if (error.code() != ErrorCode::timeout || !has_passed(deadline)) throw;
    return std::nullopt;
  }
}

int wait(const Arguments& arguments) {
  Timeout timeout;
  if (const auto text = arguments.find("--timeout")) timeout = parse_duration("--timeout", *text);
  const Processes processes = connect(arguments.get("ID")).processes();
  ProcessInfo info = find_process(processes, arguments.get("PROCESS"));
  if (!info.exit) {
    info.exit = await_exit(processes.attach(info.id), timeout);
    if (info.exit && arguments.has("--json")) {
      // Only the process list says whether it left children. A foreground command has left the
      // list.
      succeeds([&] { info = find_process(processes, info.id); });
    }
  }
  if (arguments.has("--json")) print_json(info);
  if (info.exit) return report_exit(*info.exit);
  print_notice("the wait has timed out, and the process is still running");
  return kTimedOut;
}

int logs(const Arguments& arguments) {
  Process process = attach(arguments);
  if (arguments.has("--follow")) {
    while (const auto output = process.read()) print_output(*output);
  } else {
    for (const Output& output : process.logs()) print_output(output);
  }
  return 0;
}

int kill(const Arguments& arguments) {
  if (const auto name = arguments.find("--signal")) {
    const int number = parse_signal(*name);
    attach(arguments).signal(number);
  } else {
    attach(arguments).kill();
  }
  return 0;
}

}  // namespace

int shell_command(const Arguments& arguments) {
  return open_shell(open_for_shell(arguments.get("ID")));
}

CommandSpecs process_commands() {
  using enum Parameter::Count;
  const Parameter process =
      positional("PROCESS", "An id from `exec -d`, or an id or PID from `ps`");
  using enum CommandSpec::Kind;
  Parameters exec_parameters = with_stream_parameters(context_parameters());
  exec_parameters.push_back({"--detach", "",
                             "Run the command in the background, and print its process id",
                             optional, "-d"});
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
       shell_command,
       passes_status,
       [](const Arguments& arguments) { return arguments.has("--with-tests"); }},
      {"ps",
       "List the commands started in a sandbox",
       {sandbox_argument(), json_flag()},
       list_processes},
      {"logs",
       "Print the output of a background process",
       {sandbox_argument(),
        process,
        {"--follow", "", "Keep printing until the process exits", optional, "-f"}},
       logs},
      {"wait",
       "Wait for a background process, and exit with its status",
       {sandbox_argument(),
        process,
        {"--timeout", "DURATION", "Stop waiting after this long, and leave the process running"},
        json_flag()},
       wait,
       passes_status},
      {"kill",
       "Kill a process and everything that it started",
       {sandbox_argument(),
        process,
        {"--signal", "SIGNAL", "Send this signal to its process group instead", optional, "-s"}},
       kill},
  };
}

}  // namespace sandfork::cli
