#include "apps/cli/foreground.hpp"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <memory>
#include <thread>

#include "apps/cli/output.hpp"
#include "apps/cli/signals.hpp"
#include "base/errors.hpp"
#include "base/wait.hpp"

namespace sandfork::cli {
namespace {

/// Puts the terminal in raw mode, so that keys reach the sandbox as typed, including Ctrl-C.
class RawTerminal {
 public:
  RawTerminal() {
    check(::tcgetattr(STDIN_FILENO, &before_), "read the terminal's settings");
    termios raw = before_;
    ::cfmakeraw(&raw);
    check(::tcsetattr(STDIN_FILENO, TCSADRAIN, &raw), "set up the terminal");
  }
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal() { ::tcsetattr(STDIN_FILENO, TCSADRAIN, &before_); }

 private:
  termios before_{};
};

/// Copies stdin to the process. The thread is detached, because its read cannot be cancelled.
void forward_stdin(const std::shared_ptr<Process>& process, bool is_terminal) {
  std::thread([process, is_terminal] {
    succeeds([&] {
      std::string buffer(kChunkSize, '\0');
      bool is_mid_line = false;
      while (wait_for(STDIN_FILENO, POLLIN)) {
        const std::size_t count = read_some(STDIN_FILENO, buffer, "stdin");
        if (count == 0) break;
        process->write({buffer.data(), count});
        is_mid_line = buffer[count - 1] != '\n';
      }
      // On a terminal, a Ctrl-D in the middle of a line only sends that line, so two are needed.
      if (is_terminal && is_mid_line) process->close_stdin();
    });
    succeeds([&] { process->close_stdin(); });
  }).detach();
}

/// Copies streams and signals until the process exits. `received` gets the last signal passed on.
Exit relay(const std::shared_ptr<Process>& process, const StartOptions& options, int& received) {
  const auto pass_on = [&](int number) {
    if (number == SIGWINCH) {
      if (options.terminal) process->resize(own_terminal_size());
    } else if (std::exchange(received, number) != 0) {
      // A second signal ends everything, even if the command ignores Ctrl-C or stdout is stalled.
      ::alarm(1);
      process->kill();
    } else {
      process->signal(number);
    }
  };
  const SignalWatcher watcher({SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH}, pass_on);
  std::optional<RawTerminal> raw;
  if (options.terminal && options.open_stdin && ::isatty(STDIN_FILENO) != 0) raw.emplace();
  if (options.open_stdin) forward_stdin(process, options.terminal.has_value());

  while (const auto output = process->read()) print_output(*output);
  return process->wait();
}

}  // namespace

TerminalSize own_terminal_size() {
  for (const int stream : {STDOUT_FILENO, STDIN_FILENO}) {
    winsize window{};
    if (::ioctl(stream, TIOCGWINSZ, &window) == 0 && window.ws_row > 0 && window.ws_col > 0) {
      return {window.ws_row, window.ws_col};
    }
  }
  return {};
}

int report_exit(const Exit& exit) {
  if (exit.out_of_memory) print_notice("the command was killed: the sandbox is out of memory");
  if (exit.out_of_disk)
    print_notice(
        "the command was killed: the sandbox has reached its limit on disk; free some with another "
        "command");
  if (!exit.timed_out) return exit.exit_code;
  print_notice("the command was killed at its timeout");
  return kTimedOut;
}

int run_in_foreground(const Sandbox& sandbox, const Command& command, StartOptions options) {
  options.foreground = true;
  int received = 0;
  const Exit exit = relay(std::make_shared<Process>(sandbox.processes().start(command, options)),
                          options, received);
  // A calling shell leaves its loop at Ctrl-C only if this program dies of the signal.
  if (received == SIGINT && exit.exit_code == 128 + SIGINT) return -SIGINT;
  return report_exit(exit);
}

int open_shell(const Sandbox& sandbox, const Env& env, const std::string& user) {
  StartOptions options{.env = env, .user = user, .open_stdin = true};
  if (::isatty(STDIN_FILENO) != 0) options.terminal = own_terminal_size();
  return run_in_foreground(
      sandbox, "if command -v bash >/dev/null; then exec bash; else exec sh; fi", options);
}

}  // namespace sandfork::cli
