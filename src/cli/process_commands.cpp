#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "cli/output.hpp"
#include "cli/providers.hpp"
#include "cli/values.hpp"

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

int list(const Arguments& arguments) {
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

Process attach(const Arguments& arguments) {
  const Processes processes = connect(arguments.get("ID")).processes();
  std::string id = arguments.get("PROCESS");
  if (const auto pid = parse_number<int>(id)) {
    for (const ProcessInfo& info : processes.list()) {
      if (info.pid == pid) id = info.id;  // The newest, since numbers are used again.
    }
  }
  return processes.attach(id);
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
      {"ps", "List the commands started in a sandbox", {sandbox_argument(), json_flag()}, list},
      {"logs",
       "Print the output of a background process",
       {sandbox_argument(), process, {"--follow", "", "Go on until it exits", optional, "-f"}},
       logs},
      {"kill",
       "Kill a process and all it started",
       {sandbox_argument(),
        process,
        {"--signal", "SIGNAL", "Only send this signal to its process group", optional, "-s"}},
       kill},
  };
}

}  // namespace sandfork::cli
