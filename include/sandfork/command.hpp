// A command, the options with which it runs, and its result.
#pragma once

#include <chrono>
#include <cstddef>
#include <initializer_list>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <sandfork/types.hpp>

namespace sandfork {

/// A string is given to `/bin/sh -c`. A list is a program and its arguments, with no shell.
class Command {
 public:
  // NOLINTBEGIN(google-explicit-constructor): `run("ls | wc")` and `run({"ls", path})` are the
  // point.
  Command(const char* script) : Command(std::string(script)) {}
  Command(std::string script) : argv_{"/bin/sh", "-c", std::move(script)} {}
  Command(std::initializer_list<std::string> argv) : argv_(argv) {}
  Command(std::vector<std::string> argv) : argv_(std::move(argv)) {}
  // NOLINTEND(google-explicit-constructor)

  const std::vector<std::string>& argv() const { return argv_; }

 private:
  std::vector<std::string> argv_;
};

inline constexpr std::size_t kDefaultMaxOutput = std::size_t{16} << 20U;

struct RunOptions {
  /// The command's stdin, which ends after these bytes.
  std::string input{};
  /// Variables that are added to the sandbox's own.
  Env env{};
  /// The folder in which the command starts. It defaults to the sandbox's `cwd`, and a relative
  /// path starts there.
  std::string cwd{};
  /// `NAME`, `UID`, or either with `:GROUP`. Default: the sandbox's.
  std::string user{};
  /// Kills the command and all it started. The result has `timed_out` and the output so far.
  Timeout timeout{};
  /// Kills the command and all it started, then throws `cancelled`.
  std::stop_token stop{};
  /// The two sinks get every byte on the caller's thread, whatever `max_output` says.
  Sink on_stdout{};
  Sink on_stderr{};
  /// How much of the start of each stream the result keeps.
  std::size_t max_output = kDefaultMaxOutput;
};

/// How a command ended.
struct Exit {
  /// As a shell reports it: 128 + N after signal N, 127 for a missing program, 126 for one that
  /// cannot be run.
  int exit_code = 0;
  /// The signal that ended the command, or 0.
  int signal = 0;
  bool timed_out = false;
  /// Whether the command was killed at the sandbox's memory limit, or at its disk limit.
  bool out_of_memory = false;
  bool out_of_disk = false;
  std::chrono::nanoseconds duration{};

  bool ok() const { return exit_code == 0 && !timed_out; }
};

struct RunResult : Exit {
  /// The bytes of stdout and stderr.
  std::string out{};
  std::string err{};
  /// Whether the command wrote bytes that `out` or `err` lacks.
  bool out_truncated = false;
  bool err_truncated = false;
};

}  // namespace sandfork
