#include <ranges>

#include "apps/cli/commands.hpp"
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

/// By its id or its PID. PIDs are used again, so this is the newest that has it.
ProcessInfo find_process(const Processes& processes, const std::string& id) {
  const auto pid = parse_number<int>(id);
  const std::vector<ProcessInfo> all = processes.list();
  for (const ProcessInfo& info : std::views::reverse(all)) {
    if (info.id == id || info.pid == pid) return info;
  }
  fail(ErrorCode::not_found, "the sandbox has no process " + quote(id));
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
      // Only the list tells whether it left children. A foreground command is no longer in it.
      best_effort([&] { info = find_process(processes, info.id); });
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

CommandSpecs process_commands() {
  using enum Parameter::Count;
  const Parameter process =
      positional("PROCESS", "An id from `exec -d`, or an id or PID from `ps`");
  return {
      {"ps",
       "List the commands started in a sandbox",
       {sandbox_argument(), json_flag()},
       list_processes},
      {"logs",
       "Print the output of a background process",
       {sandbox_argument(), process, {"--follow", "", "Go on until it exits", optional, "-f"}},
       logs},
      {"wait",
       "Wait for a background process, and exit with its status",
       {sandbox_argument(),
        process,
        {"--timeout", "DURATION", "Stop waiting after this, and leave the process running"},
        json_flag()},
       wait,
       CommandSpec::Kind::passes_status},
      {"kill",
       "Kill a process and all it started",
       {sandbox_argument(),
        process,
        {"--signal", "SIGNAL", "Only send this signal to its process group", optional, "-s"}},
       kill},
  };
}

}  // namespace sandfork::cli
