#include "local/client/local_process.hpp"

#include <unistd.h>

#include <array>
#include <csignal>

#include "base/errors.hpp"
#include "local/client/unshared_fd.hpp"

namespace sandfork::local_provider {
namespace {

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

void LocalProcess::write(std::string_view bytes, const std::stop_token& stop) {
  const UnsharedFd input(
      [this] { return request({.operation = Operation::open_stdin}).take_fd(); });
  while (!bytes.empty()) {
    wait_for(input.fd().get(), POLLOUT, {.stop = stop});
    if (!write_some(input.fd(), bytes))
      fail(ErrorCode::conflict, "the process has closed its stdin");
  }
}

Exit LocalProcess::run_to_end(const RunOptions& options) {
  std::string_view unwritten = options.input;
  std::optional<UnsharedFd> input;
  if (!unwritten.empty()) {
    try {
      input.emplace([this] { return request({.operation = Operation::open_stdin}).take_fd(); });
      close_stdin();  // The keeper's end; stdin now ends with ours.
    } catch (const Error& error) {
      if (error.code() != ErrorCode::conflict) throw;  // It has exited without reading.
    }
  }
  for (;;) {
    while (const auto frame = followed().take()) {
      if (const auto exit = exec::pass_on(decode(*frame), options)) return *exit;
    }
    std::array fds{pollfd{followed().fd(), POLLIN, 0},
                   pollfd{input ? input->fd().get() : -1, POLLOUT, 0}};
    wait_for(fds, {.stop = options.stop});
    if (input && fds[1].revents != 0 && (!write_some(input->fd(), unwritten) || unwritten.empty()))
      input.reset();
    line().explaining_hangup([&] {
      if (fds[0].revents != 0 && !followed().fill()) throw Hangup();
    });
  }
}

}  // namespace sandfork::local_provider
