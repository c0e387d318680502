// Commands that run while the caller does something else.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <sandfork/command.hpp>
#include <sandfork/types.hpp>

namespace sandfork {

class ProcessDriver;
struct SandboxState;

struct TerminalSize {
  std::uint16_t rows = 24;
  std::uint16_t columns = 80;
};

struct StartOptions {
  /// `env`, `cwd`, `user` and `timeout` are as in `RunOptions`.
  Env env{};
  std::string cwd{};
  std::string user{};
  Timeout timeout{};
  /// Keeps stdin open for `Process::write`.
  bool open_stdin = false;
  /// Runs the command on a terminal: stdin is open, and all output is on `Stream::out`.
  std::optional<TerminalSize> terminal{};
  /// Ties the process to the handle that `start` returns. The process waits for that handle to read
  /// its output, so none is dropped, and it is killed if the handle is destroyed first.
  bool foreground = false;
  /// Counts the handle as a reader from the start, and not from its first `read`, so that a burst
  /// of output before then is not dropped.
  bool follow = false;
};

struct ProcessInfo {
  std::string id{};
  std::vector<std::string> argv{};
  /// The process id inside the sandbox.
  int pid = 0;
  Time started{};
  /// Unset while the process runs.
  std::optional<Exit> exit{};
  /// Whether the process has exited, but something that it started is still running.
  bool left_children = false;
  bool on_terminal = false;
};

enum class Stream { out, err };

struct Output {
  Stream stream = Stream::out;
  std::string bytes{};
  /// How many bytes of this stream, just before these, were dropped because nobody read them.
  std::uint64_t dropped = 0;
};

struct ReadOptions {
  /// `timeout` and `stop` end the wait, with the error `timeout` or `cancelled`. The process runs
  /// on.
  Timeout timeout{};
  std::stop_token stop{};
};

struct WaitOptions {
  /// `timeout` and `stop` are as in `ReadOptions`. A later `wait` carries on, and loses no output.
  Timeout timeout{};
  std::stop_token stop{};
  /// The sinks and `max_output` are as in `RunOptions`.
  Sink on_stdout{};
  Sink on_stderr{};
  std::size_t max_output = kDefaultMaxOutput;
};

/// One client's view of a process. Each handle reads the output once, from the oldest that is
/// kept. One thread at a time may `read` or `wait`; any thread may make the other calls.
class Process {
 public:
  Process(Process&& other) noexcept;
  Process& operator=(Process&& other) noexcept;
  ~Process();

  std::string id() const;
  /// Whether `start` found that the program is missing or cannot be run. `wait` then returns at
  /// once, with 127 or 126 and the reason on stderr. It is false for a handle from `attach`.
  bool failed_to_start() const;

  /// Writes to stdin, and returns once the process has room for all of `bytes`. After a `stop`, the
  /// process may have got a part of them.
  void write(std::string_view bytes, const std::stop_token& stop = {});
  void close_stdin();
  void resize(TerminalSize size);
  /// Signals the command's process group, as a terminal does. Does nothing after the exit.
  void signal(int number);
  /// Kills the command and all it started, and returns when they are gone.
  void kill();

  /// The output that is kept so far. Does not wait, and does not affect `read`.
  std::vector<Output> logs();
  /// Waits for the next piece of output. Returns nothing once the process has exited.
  std::optional<Output> read(const ReadOptions& options = {});
  /// Puts back what the latest `read` returned, for a caller that has been cancelled meanwhile.
  void unread(Output output);
  /// Waits for the exit. The result holds the output that `read` did not take.
  RunResult wait(const WaitOptions& options = {});

 private:
  friend class Processes;
  Process(std::shared_ptr<SandboxState> sandbox, std::unique_ptr<ProcessDriver> driver);

  std::shared_ptr<SandboxState> sandbox_;
  std::unique_ptr<ProcessDriver> driver_;
  std::optional<Output> unread_;
  RunResult result_;
  bool exited_ = false;
};

class Processes {
 public:
  Process start(const Command& command, const StartOptions& options = {}) const;
  /// Attaches to a process that any client started.
  Process attach(const std::string& id) const;
  /// Lists the running processes and the latest background processes that have exited, oldest
  /// first.
  std::vector<ProcessInfo> list() const;

 private:
  friend class Sandbox;
  explicit Processes(std::shared_ptr<SandboxState> sandbox);

  std::shared_ptr<SandboxState> sandbox_;
};

}  // namespace sandfork
