// The messages between a keeper and its snapshotter, which are always of the same release.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/ipc/channel.hpp"

namespace sandfork::snapshotter {

/// What a frozen sandbox's processes can write to without opening anything.
struct OpenFiles {
  /// The inodes of the files that are open for writing, as the sandbox sees them.
  std::vector<ino_t> writable{};
  /// The inodes of the files that can be written through a shared mapping.
  std::vector<ino_t> mapped{};
  /// Whether a process may have asynchronous writes in flight, which a freeze does not wait for.
  bool has_async_io = false;
  /// False if some descriptors are out of sight, on their way through a socket.
  bool is_complete = true;
  static auto fields(auto& m) {
    return std::tie(m.writable, m.mapped, m.has_async_io, m.is_complete);
  }
};

/// Starts a pass, while the sandbox is frozen. It comes with the sandbox's root directory. The
/// sandbox may be thawed before the answer, which is `PassDone` after any `store::ProgressReport`.
struct StartPass {
  static constexpr std::uint32_t kType = 280;
  OpenFiles open_files{};
  /// What `file_clock` read just before the freeze of the previous pass ended.
  std::int64_t previous_thaw = 0;
  /// Whether the sandbox stays frozen until the answer, however long that takes.
  bool is_last = false;
  static auto fields(auto& m) { return std::tie(m.open_files, m.previous_thaw, m.is_last); }
};

struct PassDone {
  static constexpr std::uint32_t kType = 281;
  /// False if a further pass would be about as long as this one.
  bool is_catching_up = true;
  static auto fields(auto& m) { return std::tie(m.is_catching_up); }
};

/// Says that the sandbox was frozen throughout the last pass. Answer: `Committed`.
using Commit = wire::Empty<282>;

/// Ends the pass that is under way, if any, and deletes the draft. Answer: `Done`, after whatever
/// the snapshotter had yet to say.
using Cancel = wire::Empty<284>;

struct Committed {
  static constexpr std::uint32_t kType = 283;
  /// A sealed layer that shows the sandbox's files as they were during that pass.
  std::string layer{};
  bool is_new = false;
  static auto fields(auto& m) { return std::tie(m.layer, m.is_new); }
};

/// Whether the snapshotter stays after it has answered with this failure, such as a full disk.
inline bool can_go_on_after(const Error& error) { return error.code() == ErrorCode::exhausted; }

}  // namespace sandfork::snapshotter
