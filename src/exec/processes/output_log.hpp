#pragma once

#include <array>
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

  /// The oldest output between `position`, which it advances, and `limit`. The view it holds lasts
  /// until the log changes.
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

}  // namespace sandfork::exec
