#include "exec/processes/streams.hpp"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/sys/files.hpp"

namespace sandfork::exec {
namespace {

/// Checks the type of a descriptor from inside the sandbox, since a regular file could block us.
Fd take_stream(Channel& supervisor, mode_t type) {
  Fd stream = supervisor.take_fd();
  if ((stat_of(stream.get()).st_mode & S_IFMT) != type) wire::fail_malformed();
  set_nonblocking(stream.get());
  return stream;
}

}  // namespace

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

ProcessStreams::ProcessStreams(Channel& supervisor, const Execute& command)
    : is_terminal_(command.terminal.has_value()) {
  if (is_terminal_) {
    outputs_[0] = take_stream(supervisor, S_IFCHR);
    input_ = duplicate(output_fd(0));
    return;
  }
  for (Fd& output : outputs_) output = take_stream(supervisor, S_IFIFO);
  if (command.open_stdin) input_ = take_stream(supervisor, S_IFIFO);
}

std::size_t ProcessStreams::collect(std::size_t stream, OutputLog& log) {
  if (!outputs_[stream]) return 0;
  static std::array<char, std::size_t{64} << 10U> buffer;  // Untouched static pages cost nothing.
  const ssize_t count = ::read(output_fd(stream), buffer.data(), buffer.size());
  if (count > 0) {
    log.append(stream, {buffer.data(), static_cast<std::size_t>(count)});
    return static_cast<std::size_t>(count);
  }
  if (count == 0 || errno != EAGAIN) outputs_[stream].reset();  // A terminal ends with EIO.
  return 0;
}

void ProcessStreams::collect_all(OutputLog& log) {
  // Read no more than a pipe can hold, since a surviving child may never stop writing.
  constexpr std::size_t kLargestPipe = std::size_t{1} << 20U;
  for (std::size_t stream = 0; stream < outputs_.size(); ++stream) {
    for (std::size_t total = 0; total < kLargestPipe;) {
      const std::size_t count = collect(stream, log);
      if (count == 0) break;
      total += count;
    }
  }
}

void ProcessStreams::close() {
  outputs_ = {};
  drop_input();
}

void ProcessStreams::close_input() {
  if (!is_terminal_) drop_input();
  if (!input_) return;
  termios settings{};
  check(::tcgetattr(input_fd(), &settings), "read the terminal's settings");
  check(::write(input_fd(), &settings.c_cc[VEOF], 1), "write to the terminal");
}

void ProcessStreams::resize(WindowSize size) const {
  if (!is_terminal_)
    fail(ErrorCode::conflict,
         "the process was not started on a terminal, so it has no size to change");
  const winsize window{size.rows, size.columns, 0, 0};
  if (input_) check(::ioctl(input_fd(), TIOCSWINSZ, &window), "resize the terminal");
}

}  // namespace sandfork::exec
