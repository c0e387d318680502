// Collects a process's stdout and stderr into a bounded log in memory, and holds its stdin.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "exec/processes/protocol.hpp"

namespace sandfork::exec {

/// The newest output of a process, in the order it came. Stream 0 is stdout, and 1 is stderr.
class OutputLog {
 public:
  static constexpr std::size_t kStreams = 2;
  /// How much memory each stream may keep, unless a reader still needs more.
  static constexpr std::size_t kKeptBytes = std::size_t{2} << 20U;

  /// A count of bytes from the start of each stream.
  using Position = std::array<std::uint64_t, kStreams>;

  void append(std::size_t stream, std::string_view bytes);
  /// Drops the oldest output over the limit, but none from `needed` on.
  void trim(const Position& needed);

  /// Returns the oldest output between `position`, which it advances, and `limit`. The bytes stay
  /// valid until the log changes.
  std::optional<ProcessOutput> read(Position& position, const Position& limit) const;

  const Position& end() const { return end_; }
  std::size_t memory() const { return memory_[0] + memory_[1]; }

 private:
  struct Piece {
    std::uint64_t order;
    std::uint64_t offset;
    std::string bytes;

    std::uint64_t end() const { return offset + bytes.size(); }
  };

  std::array<std::deque<Piece>, kStreams> pieces_;
  std::array<std::size_t, kStreams> memory_{};
  Position end_{};
  std::uint64_t last_order_ = 0;
};

/// Our ends of a process's stdin, stdout and stderr, or of its terminal.
class ProcessStreams {
 public:
  ProcessStreams() = default;
  /// Takes the descriptors that came with `Started`.
  ProcessStreams(Channel& supervisor, const Execute& command);

  /// Returns -1 once that stream has ended.
  int output_fd(std::size_t stream) const { return outputs_[stream].get(); }
  bool outputs_ended() const { return !outputs_[0] && !outputs_[1]; }

  /// Moves some output to the log without waiting, and returns the number of bytes.
  std::size_t collect(std::size_t stream, OutputLog& log);
  /// Moves all output that has been written so far to the log.
  void collect_all(OutputLog& log);
  void close();

  /// Returns -1 if stdin is not open.
  int input_fd() const { return input_.get(); }
  /// Closes stdin. On a terminal it types Ctrl-D instead, and stdin stays open.
  void close_input();
  void drop_input() { input_.reset(); }
  void resize(WindowSize size) const;

 private:
  std::array<Fd, OutputLog::kStreams> outputs_;
  Fd input_;
  bool is_terminal_ = false;
};

}  // namespace sandfork::exec
