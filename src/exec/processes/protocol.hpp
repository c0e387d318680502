// The requests about processes that a client sends to a keeper or a guest, and their answers.
// base/ipc/wire.hpp has the rule on message numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "exec/workers/protocol.hpp"

namespace sandfork::exec {

/// Answer: `ProcessStarted` or `ProcessFailedToStart`. With `foreground` or `follow`, the output
/// and the exit come next. A foreground process is killed if the connection ends first.
struct StartProcess {
  static constexpr std::uint32_t kType = 220;
  Execute command{};
  std::optional<std::int64_t> timeout_ms{};
  bool foreground = false;
  bool follow = false;
  static auto fields(auto& m) { return std::tie(m.command, m.timeout_ms, m.foreground, m.follow); }
};

struct ProcessStarted {
  static constexpr std::uint32_t kType = 221;
  std::string id{};
  static auto fields(auto& m) { return std::tie(m.id); }
};

/// The program is missing or cannot be run. The process's stderr and exit status say which.
struct ProcessFailedToStart {
  static constexpr std::uint32_t kType = 227;
  std::string id{};
  static auto fields(auto& m) { return std::tie(m.id); }
};

struct ProcessOutput {
  static constexpr std::uint32_t kType = 222;
  bool is_stderr = false;
  std::uint64_t dropped = 0;
  std::string_view bytes{};
  static auto fields(auto& m) { return std::tie(m.is_stderr, m.dropped, m.bytes); }
};

struct ProcessExit {
  static constexpr std::uint32_t kType = 223;
  std::int32_t wait_status = 0;
  bool timed_out = false;
  std::int64_t duration_ns = 0;
  bool out_of_memory = false;
  bool out_of_disk = false;
  static auto fields(auto& m) {
    return std::tie(m.wait_status, m.timed_out, m.duration_ns, m.out_of_memory, m.out_of_disk);
  }
};

/// Answer: a `ProcessEntry` for each process, then `Done`.
struct ListProcesses {
  static constexpr std::uint32_t kType = 224;
};

struct ProcessEntry {
  static constexpr std::uint32_t kType = 225;
  std::string id{};
  std::vector<std::string> argv{};
  std::int32_t pid = 0;
  std::int64_t started_ns = 0;
  std::optional<ProcessExit> exit{};
  bool left_children = false;
  bool on_terminal = false;
  static auto fields(auto& m) {
    return std::tie(m.id, m.argv, m.pid, m.started_ns, m.exit, m.left_children, m.on_terminal);
  }
};

struct ProcessRequest {
  enum class Operation : std::uint8_t {
    find,
    follow,      // Answer: `ProcessOutput` as it comes, then `ProcessExit`.
    logs,        // Answer: `ProcessOutput` so far, then `Done`.
    open_stdin,  // `Done` comes with the descriptor.
    close_stdin,
    resize,
    signal,
    kill,
  };

  static constexpr std::uint32_t kType = 226;
  Operation operation = Operation::find;
  std::string id{};
  std::int32_t signal = 0;
  WindowSize size{};
  static auto fields(auto& m) { return std::tie(m.operation, m.id, m.signal, m.size); }
};

}  // namespace sandfork::exec
