#include "providers/local/local_process.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/errors.hpp"
#include "base/process.hpp"

namespace sandfork::local_provider {
namespace {

Exit to_exit(const keeper::ProcessExit& exit) {
  return {.exit_code = shell_status(exit.wait_status),
          .signal = WIFSIGNALED(exit.wait_status) ? WTERMSIG(exit.wait_status) : 0,
          .timed_out = exit.timed_out,
          .out_of_memory = exit.out_of_memory,
          .out_of_disk = exit.out_of_disk,
          .duration = std::chrono::nanoseconds(exit.duration_ns)};
}

Output to_output(const keeper::ProcessOutput& output) {
  return {output.is_stderr ? Stream::err : Stream::out, std::string(output.bytes), output.dropped};
}

/// Writes what fits and takes it off `bytes`. Returns false if the process no longer reads.
bool write_some(const Fd& input, std::string_view& bytes) {
  // A pipe has no MSG_NOSIGNAL, and a library may not change how its program handles SIGPIPE.
  sigset_t broken_pipe;
  sigset_t before;
  ::sigemptyset(&broken_pipe);
  ::sigaddset(&broken_pipe, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  const ssize_t count = ::write(input.get(), bytes.data(), bytes.size());
  const int error = count < 0 ? errno : 0;
  const timespec now{};
  ::sigtimedwait(&broken_pipe, nullptr, &now);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);

  if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  return error == 0 || (error == EAGAIN && !is_ready(input.get(), 0));
}

}  // namespace

LocalProcess::LocalProcess(KeeperClient keeper, const Command& command, const StartOptions& options)
    : keeper_(std::move(keeper)) {
  keeper::StartProcess message{.command = {.argv = command.argv(),
                                           .env = options.env,
                                           .cwd = options.cwd,
                                           .user = options.user,
                                           .open_stdin = options.open_stdin},
                               .foreground = options.foreground};
  if (options.terminal) {
    message.command.terminal = {options.terminal->rows, options.terminal->columns};
  }
  if (options.timeout) message.timeout_ms = options.timeout->count();
  Channel answer = keeper_.ask(message);
  id_ = keeper_.explaining_hangup([&] { return answer.expect<keeper::ProcessStarted>().id; });
  if (options.foreground) followed_ = std::move(answer);
  kill_with_handle_ = options.foreground;
}

LocalProcess::LocalProcess(KeeperClient keeper, std::string id)
    : keeper_(std::move(keeper)), id_(std::move(id)) {
  request({.operation = Operation::find});
}

LocalProcess::~LocalProcess() {
  // Hanging up would kill it too, but without waiting until it is gone.
  if (kill_with_handle_) best_effort([&] { kill(); });
}

Channel LocalProcess::request(keeper::ProcessRequest message) const {
  message.id = id_;
  Channel answer = keeper_.ask(message);
  keeper_.explaining_hangup([&] { answer.expect<Done>(); });
  return answer;
}

std::variant<Output, Exit> LocalProcess::decode(const Frame& frame) {
  if (frame.is<keeper::ProcessOutput>()) return to_output(frame.as<keeper::ProcessOutput>());
  kill_with_handle_ = false;
  return to_exit(frame.as<keeper::ProcessExit>());
}

std::variant<Output, Exit> LocalProcess::next(const ReadOptions& options) {
  if (!followed_) followed_ = keeper_.ask(keeper::ProcessRequest{Operation::follow, id_});
  const Patience patience{deadline_after(options.timeout), options.stop};
  return keeper_.explaining_hangup([&] { return decode(followed_.receive(patience)); });
}

Exit LocalProcess::run_to_end(const RunOptions& options) {
  std::string_view unwritten = options.input;
  Fd input;
  if (!unwritten.empty()) {
    try {
      input = request({.operation = Operation::open_stdin}).take_fd();
      close_stdin();  // The keeper's end; stdin now ends with ours.
    } catch (const Error& error) {
      if (error.code() != ErrorCode::conflict) throw;  // It has exited without reading.
    }
  }
  for (;;) {
    while (const auto frame = followed_.take()) {
      const auto event = decode(*frame);
      if (const auto* exit = std::get_if<Exit>(&event)) return *exit;
      const auto& output = std::get<Output>(event);
      (output.stream == Stream::out ? options.on_stdout : options.on_stderr)(output.bytes);
    }
    std::array fds{pollfd{followed_.fd(), POLLIN, 0}, pollfd{input.get(), POLLOUT, 0}};
    wait_for(fds, {.stop = options.stop});
    if (fds[1].revents != 0 && (!write_some(input, unwritten) || unwritten.empty())) input.reset();
    keeper_.explaining_hangup([&] {
      if (fds[0].revents != 0 && !followed_.fill()) throw Hangup();
    });
  }
}

void LocalProcess::kill() { request({.operation = Operation::kill}); }

std::vector<Output> LocalProcess::logs() {
  Channel answer = keeper_.ask(keeper::ProcessRequest{Operation::logs, id_});
  std::vector<Output> outputs;
  keeper_.explaining_hangup([&] {
    answer.receive_each<keeper::ProcessOutput>(
        [&](const auto& output) { outputs.push_back(to_output(output)); });
  });
  return outputs;
}

void LocalProcess::write(std::string_view bytes) {
  const Fd input = request({.operation = Operation::open_stdin}).take_fd();
  while (!bytes.empty()) {
    wait_for(input.get(), POLLOUT);
    if (!write_some(input, bytes)) fail(ErrorCode::conflict, "the process has closed its stdin");
  }
}

void LocalProcess::close_stdin() { request({.operation = Operation::close_stdin}); }

void LocalProcess::resize(TerminalSize size) {
  request({.operation = Operation::resize, .size = {size.rows, size.columns}});
}

void LocalProcess::signal(int number) {
  request({.operation = Operation::signal, .signal = number});
}

std::vector<ProcessInfo> list_processes(const KeeperClient& keeper) {
  Channel answer = keeper.ask(keeper::ListProcesses{});
  std::vector<ProcessInfo> processes;
  keeper.explaining_hangup([&] {
    answer.receive_each<keeper::ProcessEntry>([&](const keeper::ProcessEntry& entry) {
      processes.push_back({.id = entry.id,
                           .argv = entry.argv,
                           .pid = entry.pid,
                           .started = Time(std::chrono::nanoseconds(entry.started_ns)),
                           .left_children = entry.left_children});
      if (entry.exit) processes.back().exit = to_exit(*entry.exit);
    });
  });
  return processes;
}

}  // namespace sandfork::local_provider
