#include "exec/client/job_process.hpp"

#include <sys/wait.h>

#include "base/errors.hpp"
#include "base/sys/process.hpp"

namespace sandfork::exec {
namespace {

Exit to_exit(const ProcessExit& exit) {
  return {.exit_code = shell_status(exit.wait_status),
          .signal = WIFSIGNALED(exit.wait_status) ? WTERMSIG(exit.wait_status) : 0,
          .timed_out = exit.timed_out,
          .out_of_memory = exit.out_of_memory,
          .out_of_disk = exit.out_of_disk,
          .duration = std::chrono::nanoseconds(exit.duration_ns)};
}

Output to_output(const ProcessOutput& output) {
  return {output.is_stderr ? Stream::err : Stream::out, std::string(output.bytes), output.dropped};
}

}  // namespace

JobProcess::JobProcess(const SandboxConnection& connection, Channel channel, const Command& command,
                       const StartOptions& options)
    : connection_(&connection) {
  StartProcess message{.command = {.argv = command.argv(),
                                   .env = options.env,
                                   .cwd = options.cwd,
                                   .user = options.user,
                                   .open_stdin = options.open_stdin},
                       .foreground = options.foreground,
                       .follow = options.follow};
  if (options.terminal) {
    message.command.terminal = {options.terminal->rows, options.terminal->columns};
  }
  if (options.timeout) message.timeout_ms = options.timeout->count();
  id_ = connection.explaining_hangup([&] {
    if (!channel) throw Hangup();
    channel.send(message);
    const Frame answer = channel.receive();
    failed_to_start_ = answer.is<ProcessFailedToStart>();
    return failed_to_start_ ? answer.as<ProcessFailedToStart>().id : answer.as<ProcessStarted>().id;
  });
  if (options.foreground || options.follow) output_channel_ = std::move(channel);
  kill_with_handle_ = options.foreground;
}

JobProcess::JobProcess(const SandboxConnection& connection, std::string id)
    : connection_(&connection), id_(std::move(id)) {
  request({.operation = Operation::find});
}

JobProcess::~JobProcess() {
  // Hanging up would kill the process too, but would not wait until it is gone.
  if (kill_with_handle_) best_effort([&] { JobProcess::kill(); });
}

Channel JobProcess::request(ProcessRequest message) const {
  message.id = id_;
  Channel answer = connection_->ask(message);
  connection_->explaining_hangup([&] { answer.expect<Done>(); });
  return answer;
}

std::variant<Output, Exit> JobProcess::decode(const Frame& frame) {
  if (frame.is<ProcessOutput>()) return to_output(frame.as<ProcessOutput>());
  kill_with_handle_ = false;
  return to_exit(frame.as<ProcessExit>());
}

std::variant<Output, Exit> JobProcess::next(const ReadOptions& options) {
  if (!output_channel_) output_channel_ = connection_->ask(ProcessRequest{Operation::follow, id_});
  const WaitContext wait{deadline_after(options.timeout), options.stop};
  return connection_->explaining_hangup([&] { return decode(output_channel_.receive(wait)); });
}

void JobProcess::kill() { request({.operation = Operation::kill}); }

std::vector<Output> JobProcess::logs() {
  Channel answer = connection_->ask(ProcessRequest{Operation::logs, id_});
  std::vector<Output> outputs;
  connection_->explaining_hangup([&] {
    answer.receive_each<ProcessOutput>(
        [&](const auto& output) { outputs.push_back(to_output(output)); });
  });
  return outputs;
}

void JobProcess::close_stdin() { request({.operation = Operation::close_stdin}); }

void JobProcess::resize(TerminalSize size) {
  request({.operation = Operation::resize, .size = {size.rows, size.columns}});
}

void JobProcess::signal(int number) { request({.operation = Operation::signal, .signal = number}); }

StartOptions start_options_for(const RunOptions& options) {
  return {.env = options.env,
          .cwd = options.cwd,
          .user = options.user,
          .timeout = options.timeout,
          .open_stdin = !options.input.empty(),
          .foreground = true};
}

std::optional<Exit> pass_on(const std::variant<Output, Exit>& event, const RunOptions& options) {
  if (const auto* exit = std::get_if<Exit>(&event)) return *exit;
  const auto& output = std::get<Output>(event);
  (output.stream == Stream::out ? options.on_stdout : options.on_stderr)(output.bytes);
  return std::nullopt;
}

std::vector<ProcessInfo> list_processes(const SandboxConnection& connection) {
  Channel answer = connection.ask(ListProcesses{});
  std::vector<ProcessInfo> processes;
  connection.explaining_hangup([&] {
    answer.receive_each<ProcessEntry>([&](const ProcessEntry& entry) {
      processes.push_back({.id = entry.id,
                           .argv = entry.argv,
                           .pid = entry.pid,
                           .started = Time(std::chrono::nanoseconds(entry.started_ns)),
                           .left_children = entry.left_children,
                           .on_terminal = entry.on_terminal});
      if (entry.exit) processes.back().exit = to_exit(*entry.exit);
    });
  });
  return processes;
}

}  // namespace sandfork::exec
