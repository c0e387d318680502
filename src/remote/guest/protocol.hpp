// The messages to the guest: the program that runs commands and file calls in a sandbox of Docker
// or of a hosted service. A snapshot holds the guest that it was made with, so see
// base/ipc/wire.hpp for the rule on numbers.
//
// A service offers only requests and replies, any of which may be lost. So each stream, which would
// be a connection to a keeper, is cut into round trips that are safe to repeat.
#pragma once

#include <cstdint>
#include <string>

#include "exec/processes/protocol.hpp"

namespace sandfork::guest {

inline constexpr const char* kFolder = "/.sandfork";
inline constexpr const char* kProgramName = "sandfork-guest";
inline constexpr const char* kPath = "/.sandfork/sandfork-guest";

/// `call` prints its reply in hexadecimal between these markers, since a service may add text of
/// its own. If nothing is between them, the reply is in the file.
inline constexpr std::string_view kAnswerStart = "<sandfork:";
inline constexpr std::string_view kAnswerEnd = ">";

/// `call` sends this before its request. It has the variables that the service gives to commands.
struct SetVariables {
  static constexpr std::uint32_t kType = 600;
  Env env{};
  static auto fields(auto& m) { return std::tie(m.env); }
};

/// Answer: `StreamReply`.
struct StreamRequest {
  static constexpr std::uint32_t kType = 601;
  /// A random id. The first request with a new id opens the stream.
  std::string stream_id{};
  /// The offset of `input` in the stream. Bytes that the guest already has are skipped.
  std::uint64_t input_offset = 0;
  std::string input{};
  /// How much output the host has received. The reply continues from there.
  std::uint64_t output_offset = 0;
  std::uint32_t most_output = 0;
  /// Whether the reply waits for output. Otherwise it waits only for the input to be taken.
  bool awaits_output = false;
  std::uint32_t wait_ms = 0;
  /// How long to wait for more output after the first byte.
  std::uint32_t linger_ms = 0;
  /// Closes the stream, and waits for its other end to close too.
  bool closes = false;
  static auto fields(auto& m) {
    return std::tie(m.stream_id, m.input_offset, m.input, m.output_offset, m.most_output,
                    m.awaits_output, m.wait_ms, m.linger_ms, m.closes);
  }
};

struct StreamReply {
  static constexpr std::uint32_t kType = 602;
  /// The offset of `output` in the stream, which reveals a reply to an earlier request.
  std::uint64_t output_offset = 0;
  std::string output{};
  /// Some input has not been taken yet, so the host must send no more.
  bool is_full = false;
  /// No output follows this.
  bool has_ended = false;
  /// The guest does not know the stream: it was restarted, or got no request for too long.
  bool is_lost = false;
  static auto fields(auto& m) {
    return std::tie(m.output_offset, m.output, m.is_full, m.has_ended, m.is_lost);
  }
};

// A stream starts with one of the requests below, or with one of exec/processes/protocol.hpp. Any
// `Data` before a `StartProcess` is the command's whole stdin.

/// Readies a new sandbox. Answer: `Prepared`.
struct PrepareGuest {
  static constexpr std::uint32_t kType = 610;
  std::string cwd{};
  /// If the user is empty, it is the one that the service runs commands as.
  std::string user{};
  std::string certificates{};
  static auto fields(auto& m) { return std::tie(m.cwd, m.user, m.certificates); }
};

struct Prepared {
  static constexpr std::uint32_t kType = 611;
  std::string user{};
  static auto fields(auto& m) { return std::tie(m.user); }
};

/// Hands the rest of the stream to a file worker.
struct OpenFiles {
  static constexpr std::uint32_t kType = 612;
  std::string user{};
  static auto fields(auto& m) { return std::tie(m.user); }
};

/// Writes to a process's stdin. Answer: `Done`, once all of the bytes are written.
struct WriteInput {
  static constexpr std::uint32_t kType = 613;
  std::string process{};
  std::string bytes{};
  static auto fields(auto& m) { return std::tie(m.process, m.bytes); }
};

/// Ends every command, gently at first. Answer: `Done`.
struct EndProcesses {
  static constexpr std::uint32_t kType = 614;
  /// The error for the clients that are waiting on a command.
  Failure reason{};
  static auto fields(auto& m) { return std::tie(m.reason.code, m.reason.message); }
};

/// Answer: `MemoryKills`.
struct AskMemoryKills {
  static constexpr std::uint32_t kType = 615;
};

struct MemoryKills {
  static constexpr std::uint32_t kType = 616;
  std::uint64_t count = 0;
  static auto fields(auto& m) { return std::tie(m.count); }
};

}  // namespace sandfork::guest
