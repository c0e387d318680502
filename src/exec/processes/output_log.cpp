#include "exec/processes/output_log.hpp"

#include <algorithm>

namespace sandfork::exec {

void OutputLog::append(std::size_t stream, std::string_view bytes) {
  // Small writes join the piece before them, unless the other stream came between.
  constexpr std::size_t kJoinBelow = 4096;
  std::deque<Piece>& pieces = pieces_[stream];
  if (!pieces.empty() && pieces.back().order == last_order_ &&
      pieces.back().bytes.size() < kJoinBelow) {
    pieces.back().bytes += bytes;
  } else {
    pieces.push_back({++last_order_, end_[stream], std::string(bytes)});
    memory_[stream] += sizeof(Piece);
  }
  memory_[stream] += bytes.size();
  end_[stream] += bytes.size();
}

void OutputLog::trim(const Position& needed) {
  for (std::size_t stream = 0; stream < kStreams; ++stream) {
    std::deque<Piece>& pieces = pieces_[stream];
    while (memory_[stream] > kKeptBytes && pieces.size() > 1 &&
           pieces.front().end() <= needed[stream]) {
      memory_[stream] -= sizeof(Piece) + pieces.front().bytes.size();
      pieces.pop_front();
    }
  }
}

std::optional<ProcessOutput> OutputLog::read(Position& position, const Position& limit) const {
  const Piece* oldest = nullptr;
  std::size_t stream = 0;
  for (std::size_t candidate = 0; candidate < kStreams; ++candidate) {
    if (position[candidate] >= limit[candidate]) continue;
    const Piece& piece =
        *std::ranges::upper_bound(pieces_[candidate], position[candidate], {}, &Piece::end);
    if (oldest == nullptr || piece.order < oldest->order) {
      oldest = &piece;
      stream = candidate;
    }
  }
  if (oldest == nullptr) return std::nullopt;

  const std::uint64_t from = std::clamp(oldest->offset, position[stream], limit[stream]);
  const std::uint64_t to = std::min(oldest->end(), limit[stream]);
  ProcessOutput output{.is_stderr = stream == 1, .dropped = from - position[stream]};
  if (from < to) {
    output.bytes = std::string_view(oldest->bytes).substr(from - oldest->offset, to - from);
  }
  position[stream] = to;
  return output;
}

}  // namespace sandfork::exec
