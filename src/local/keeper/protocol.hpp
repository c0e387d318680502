// What clients say to a keeper. A connection carries one request. Any answer may be a `Failure`.
// See base/ipc/channel.hpp for the rule on numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "api/expiry.hpp"
#include "exec/processes/protocol.hpp"
#include "local/common/network/protocol.hpp"

namespace sandfork::keeper {

// The first message to a new keeper.

/// Comes with a sealed `HostSide`. Answer: any `store::Report`, then `Done` when the sandbox is
/// ready.
struct Create {
  static constexpr std::uint32_t kType = 200;
  /// The text of its `SandboxRecord`.
  std::string record{};
  std::string base_layer{};
  /// For it to trust.
  std::string certificates{};
  static auto fields(auto& m) { return std::tie(m.record, m.base_layer, m.certificates); }
};

/// Takes on a sandbox that has no keeper. Answer: `Adopted`; if it was, a request follows.
struct Adopt {
  static constexpr std::uint32_t kType = 201;
  std::string id{};
  static auto fields(auto& m) { return std::tie(m.id); }
};

struct Adopted {
  static constexpr std::uint32_t kType = 202;
  /// False if another keeper was first.
  bool success = false;
  static auto fields(auto& m) { return std::tie(m.success); }
};

// Requests about the sandbox. The answer is `Done` unless another is named.

/// This and `SetPolicy` may have to start a relay, so they come with a sealed `HostSide`, or else
/// with why there is none. That is no failure if no relay is needed.
struct Start {
  static constexpr std::uint32_t kType = 210;
  std::optional<Failure> lack{};
  static auto fields(auto& m) { return std::tie(m.lack); }
};

struct SetPolicy {
  static constexpr std::uint32_t kType = 241;
  std::optional<Failure> lack{};
  network::WirePolicy policy{};
  static auto fields(auto& m) { return std::tie(m.lack, m.policy); }
};

/// A sandbox that has an owner loses it.
struct SetExpiry {
  static constexpr std::uint32_t kType = 275;
  std::int64_t unix_ms = 0;
  Expiry::Action action = Expiry::Action::destroy;
  static auto fields(auto& m) { return std::tie(m.unix_ms, m.action); }

  Expiry expiry() const { return {Time(std::chrono::milliseconds(unix_ms)), action}; }
};

struct Stop {
  static constexpr std::uint32_t kType = 211;
};

struct Destroy {
  static constexpr std::uint32_t kType = 212;
};

/// Answer: `SnapshotTaken`.
struct TakeSnapshot {
  static constexpr std::uint32_t kType = 213;
  std::string name{};
  bool sync = false;
  /// For a temporary snapshot, the client's process id.
  std::optional<std::int32_t> owner{};
  static auto fields(auto& m) { return std::tie(m.name, m.sync, m.owner); }
};

struct SnapshotTaken {
  static constexpr std::uint32_t kType = 214;
  /// The text of its `SnapshotRecord`.
  std::string record{};
  static auto fields(auto& m) { return std::tie(m.record); }
};

/// Takes back what temporary snapshots did to the sandbox, if nothing that was made from them is
/// left.
struct UndoSnapshot {
  static constexpr std::uint32_t kType = 260;
};

/// `Done` comes with a channel to a file worker.
struct OpenFiles {
  static constexpr std::uint32_t kType = 215;
};

struct Pause {
  static constexpr std::uint32_t kType = 216;
};

struct Resume {
  static constexpr std::uint32_t kType = 217;
};

struct RollBack {
  static constexpr std::uint32_t kType = 218;
  std::string layer{};
  static auto fields(auto& m) { return std::tie(m.layer); }
};

/// Answer: `Used`.
struct AskUsage {
  static constexpr std::uint32_t kType = 219;
};

struct Used {
  static constexpr std::uint32_t kType = 240;
  std::int64_t cpu_time_ns = 0;
  std::uint64_t memory = 0;
  std::uint32_t pids = 0;
  std::uint64_t disk = 0;
  std::uint64_t memory_kills = 0;
  std::map<std::string, std::string> enforcement{};
  static auto fields(auto& m) {
    return std::tie(m.cpu_time_ns, m.memory, m.pids, m.disk, m.memory_kills, m.enforcement);
  }
};

/// Answer: `runtime::Timelines`.
struct AskTimelines {
  static constexpr std::uint32_t kType = 242;
};

// The requests of exec/processes/protocol.hpp come here too, as do a client's of
// local/common/network/protocol.hpp and `store::HoldFiles`.

}  // namespace sandfork::keeper
