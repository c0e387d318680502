// What is said to the guest: the program that runs commands and file calls in a sandbox of Docker
// or of a hosted service. A snapshot holds the guest that it was made with, so see
// base/ipc/channel.hpp for the rule on numbers.
//
// A service offers only requests and responses, any of which may be lost. So each conversation,
// which a keeper would have on a connection, is cut into exchanges that are safe to repeat.
#pragma once

#include <cstdint>
#include <string>

#include "exec/processes/protocol.hpp"

namespace sandfork::guest {

inline constexpr const char* kFolder = "/.sandfork";
inline constexpr const char* kProgramName = "sandfork-guest";
inline constexpr const char* kPath = "/.sandfork/sandfork-guest";

/// `call` prints its answer between these two, in hexadecimal, since a service may add words of its
/// own. Nothing between them means that the answer is in the file.
inline constexpr std::string_view kAnswerStart = "<sandfork:";
inline constexpr std::string_view kAnswerEnd = ">";

/// From `call`, before its exchange: the variables that the service gives to commands.
struct Login {
  static constexpr std::uint32_t kType = 600;
  Env env{};
  static auto fields(auto& m) { return std::tie(m.env); }
};

/// Answer: `Exchanged`.
struct Exchange {
  static constexpr std::uint32_t kType = 601;
  /// Random. The first exchange with an id opens the conversation.
  std::string conversation{};
  /// Where `input` starts, among all the conversation's input. What has come before is skipped.
  std::uint64_t input_offset = 0;
  std::string input{};
  /// How much output has arrived. The answer goes on from there.
  std::uint64_t output_offset = 0;
  std::uint32_t most_output = 0;
  /// The answer waits for output; or else only for the input to be taken.
  bool awaits_output = false;
  std::uint32_t wait_ms = 0;
  /// How long to wait for more output after the first.
  std::uint32_t linger_ms = 0;
  /// Hangs up, and waits for the other side to do so too.
  bool closes = false;
  static auto fields(auto& m) {
    return std::tie(m.conversation, m.input_offset, m.input, m.output_offset, m.most_output,
                    m.awaits_output, m.wait_ms, m.linger_ms, m.closes);
  }
};

struct Exchanged {
  static constexpr std::uint32_t kType = 602;
  /// Where `output` starts, which shows if this answers an earlier exchange.
  std::uint64_t output_offset = 0;
  std::string output{};
  /// Some input is not yet taken, so send no more.
  bool is_full = false;
  /// No output follows this.
  bool has_ended = false;
  /// The guest knows nothing of the conversation: it was restarted, or heard nothing for too long.
  bool is_lost = false;
  static auto fields(auto& m) {
    return std::tie(m.output_offset, m.output, m.is_full, m.has_ended, m.is_lost);
  }
};

// A conversation starts with one of these, or with a request of exec/processes/protocol.hpp. Any
// `Data` before a `StartProcess` is the command's whole stdin.

/// Readies a new sandbox. Answer: `Prepared`.
struct Prepare {
  static constexpr std::uint32_t kType = 610;
  std::string cwd{};
  /// Default: the one that the service runs commands as.
  std::string user{};
  std::string certificates{};
  static auto fields(auto& m) { return std::tie(m.cwd, m.user, m.certificates); }
};

struct Prepared {
  static constexpr std::uint32_t kType = 611;
  std::string user{};
  static auto fields(auto& m) { return std::tie(m.user); }
};

/// The rest of the conversation is with a file worker.
struct OpenFiles {
  static constexpr std::uint32_t kType = 612;
  std::string user{};
  static auto fields(auto& m) { return std::tie(m.user); }
};

/// Answer: `Done`, once the process has room for all of it.
struct WriteInput {
  static constexpr std::uint32_t kType = 613;
  std::string process{};
  std::string bytes{};
  static auto fields(auto& m) { return std::tie(m.process, m.bytes); }
};

/// Ends every command, gently at first. Answer: `Done`.
struct EndProcesses {
  static constexpr std::uint32_t kType = 614;
  /// For those who wait on one.
  Failure reason{};
  static auto fields(auto& m) { return std::tie(m.reason); }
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
