#include "exec/processes/process_streams.hpp"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/errors.hpp"
#include "base/sys/files.hpp"

namespace sandfork::exec {
namespace {

/// It comes from inside the sandbox, and a file would block us.
Fd take_stream(Channel& supervisor, mode_t type) {
  Fd stream = supervisor.take_fd();
  if ((stat_of(stream.get()).st_mode & S_IFMT) != type) wire::fail_malformed();
  set_nonblocking(stream.get());
  return stream;
}

}  // namespace

ProcessStreams::ProcessStreams(Channel& supervisor, const Execute& command)
    : is_terminal_(command.terminal.has_value()) {
  if (is_terminal_) {
    outputs_[0] = take_stream(supervisor, S_IFCHR);
    input_ = duplicate(output_fd(0));
    return;
  }
  for (Fd& output : outputs_) output = take_stream(supervisor, S_IFIFO);
  if (command.open_stdin) input_ = take_stream(supervisor, S_IFIFO);
}

std::size_t ProcessStreams::collect(std::size_t stream, OutputLog& log) {
  if (!outputs_[stream]) return 0;
  static std::array<char, std::size_t{64} << 10U> buffer;  // Static: untouched pages cost nothing.
  const ssize_t count = ::read(output_fd(stream), buffer.data(), buffer.size());
  if (count > 0) {
    log.append(stream, {buffer.data(), static_cast<std::size_t>(count)});
    return static_cast<std::size_t>(count);
  }
  if (count == 0 || errno != EAGAIN) outputs_[stream].reset();  // A terminal ends with EIO.
  return 0;
}

void ProcessStreams::collect_all(OutputLog& log) {
  // No more than a pipe can hold, since a child that is still there may never stop writing.
  constexpr std::size_t kLargestPipe = std::size_t{1} << 20U;
  for (std::size_t stream = 0; stream < outputs_.size(); ++stream) {
    for (std::size_t total = 0; total < kLargestPipe;) {
      const std::size_t count = collect(stream, log);
      if (count == 0) break;
      total += count;
    }
  }
}

void ProcessStreams::close() {
  outputs_ = {};
  drop_input();
}

void ProcessStreams::close_input() {
  if (!is_terminal_) drop_input();
  if (!input_) return;
  termios settings{};
  check(::tcgetattr(input_fd(), &settings), "read the terminal's settings");
  check(::write(input_fd(), &settings.c_cc[VEOF], 1), "write to the terminal");
}

void ProcessStreams::resize(WindowSize size) const {
  if (!is_terminal_) fail(ErrorCode::conflict, "the process was not started on a terminal");
  const winsize window{size.rows, size.columns, 0, 0};
  if (input_) check(::ioctl(input_fd(), TIOCSWINSZ, &window), "resize the terminal");
}

}  // namespace sandfork::exec
