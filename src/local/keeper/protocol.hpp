// The requests that clients send to a keeper. A connection carries one request, and any answer may
// be a `Failure`. See base/ipc/wire.hpp for the rules on changing them. A keeper also serves the
// requests of exec/processes/protocol.hpp and local/common/network/protocol.hpp, and
// `store::HoldFiles`.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/provider.hpp>

#include "api/expiry.hpp"
#include "base/ipc/channel.hpp"
#include "exec/processes/protocol.hpp"
#include "local/common/network/protocol.hpp"

namespace sandfork::keeper {

/// The name of the keeper's socket in the sandbox's folder.
inline constexpr const char* kSocketName = "keeper.sock";
/// An empty file named after one of these marks the sandbox's folder, so that a client can tell the
/// status without asking a busy keeper. A sandbox with no keeper is stopped, whatever the mark.
inline constexpr std::array kMarkedStatuses{SandboxStatus::stopped, SandboxStatus::paused};

// A new keeper's first message is `Create`, `StartAhead` or `Adopt`.

/// Has the keeper do all that needs no snapshot or image, and then wait for `Create`. There is no
/// answer, unless it fails.
struct StartAhead {
  static constexpr std::uint32_t kType = 203;
  /// The client must send `Create` within this time. The keeper waits for twice as long.
  static constexpr std::chrono::seconds kShelfLife{30};
  /// The text of a `SandboxRecord` with the sandbox's id, limits and setting for rename assist.
  std::string record{};
  static auto fields(auto& m) { return std::tie(m.record); }
};

/// Comes with the secrets descriptor. Answer: any `store::ProgressReport`, then `Done` once it is
/// ready.
struct Create {
  static constexpr std::uint32_t kType = 200;
  /// The text of the `SandboxRecord`, which carries every option of the sandbox.
  std::string record{};
  std::string base_layer{};
  /// The host's certificates, if the sandbox is to trust them, as in `exec::Prepare`. Their file
  /// follows the secrets descriptor.
  std::string certificates{};
  std::vector<std::uint64_t> certificate_hashes{};
  static auto fields(auto& m) { return std::tie(m.record, m.base_layer, m.certificates); }
  static auto added_fields(auto& m) { return std::tie(m.certificate_hashes); }
};

/// Takes over a sandbox that has no keeper. Answer: `Adopted`. After success, a request follows.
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

// The remaining requests are about the sandbox. The answer is `Done` unless another is named.

/// Why a client could not read its secrets.
struct SecretsError {
  ErrorCode code = ErrorCode::unavailable;
  std::string message{};
  static auto fields(auto& m) { return std::tie(m.code, m.message); }
};

/// `Start`, `SetPolicy` and `AddDenies` may have to start a relay. So each comes with the secrets
/// descriptor, or else with `secrets_error`, which is thrown only if the descriptor is needed.
struct Start {
  static constexpr std::uint32_t kType = 210;
  std::optional<SecretsError> secrets_error{};
  static auto fields(auto& m) { return std::tie(m.secrets_error); }
};

struct SetPolicy {
  static constexpr std::uint32_t kType = 241;
  std::optional<SecretsError> secrets_error{};
  network::WirePolicy policy{};
  static auto fields(auto& m) { return std::tie(m.secrets_error, m.policy); }
};

/// Sets when the sandbox expires. A sandbox that has an owner becomes detached.
struct SetExpiry {
  static constexpr std::uint32_t kType = 275;
  std::int64_t unix_ms = 0;
  Expiry::Action action = Expiry::Action::destroy;
  static auto fields(auto& m) { return std::tie(m.unix_ms, m.action); }

  Expiry expiry() const { return {Time(std::chrono::milliseconds(unix_ms)), action}; }
};

using Stop = wire::Empty<211>;
using Destroy = wire::Empty<212>;

/// Answer: `SnapshotTaken`. A snapshot that has to wait is cancelled if the client stops sending.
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
  /// The text of the `SnapshotRecord`.
  std::string record{};
  static auto fields(auto& m) { return std::tie(m.record); }
};

/// Undoes what temporary snapshots did to the sandbox, if nothing that was made from them is left.
using UndoSnapshot = wire::Empty<260>;

/// Answer: `Done`, which comes with a channel to a new file worker.
using OpenFileWorker = wire::Empty<215>;
using Pause = wire::Empty<216>;
using Resume = wire::Empty<217>;

struct RollBack {
  static constexpr std::uint32_t kType = 218;
  std::string layer{};
  static auto fields(auto& m) { return std::tie(m.layer); }
};

/// Takes the place of `RollBack` if the layer's stack has block deltas, which a keeper from before
/// those would overlook.
struct RollBackToDeltas : RollBack {
  static constexpr std::uint32_t kType = 243;
};

/// Answer: `store::ProgressReport`, about the live snapshot that is being copied. Its text may be
/// empty.
using AskProgress = wire::Empty<244>;

/// Answer: `Used`.
using AskUsage = wire::Empty<219>;

struct Used : Usage {
  static constexpr std::uint32_t kType = 240;
  static auto fields(auto& m) {
    return std::tie(m.cpu_time, m.memory, m.pids, m.disk, m.memory_kills, m.enforcement);
  }
};

/// Answer: `isolation::Timelines`.
using AskTimelines = wire::Empty<242>;

// These requests change the network.

/// Adds deny entries to the policy in force.
struct AddDenies {
  static constexpr std::uint32_t kType = 530;
  std::optional<SecretsError> secrets_error{};
  std::vector<std::string> entries{};
  static auto fields(auto& m) { return std::tie(m.secrets_error, m.entries); }
};

struct SetHostPort {
  static constexpr std::uint32_t kType = 531;
  std::uint16_t inside = 0;
  /// The host's port, or nothing to remove the mapping.
  std::optional<std::uint16_t> host{};
  static auto fields(auto& m) { return std::tie(m.inside, m.host); }
};

/// Answer: `PortOpened`.
struct OpenPort {
  static constexpr std::uint32_t kType = 532;
  std::uint16_t port = 0;
  ExposeOptions options{};
  static auto fields(auto& m) {
    return std::tie(m.port, m.options.listen, m.options.any_user, m.options.until_stop);
  }
};

struct PortOpened {
  static constexpr std::uint32_t kType = 533;
  std::uint16_t host_port = 0;
  bool any_user = false;
  static auto fields(auto& m) { return std::tie(m.host_port, m.any_user); }
};

struct ClosePort {
  static constexpr std::uint32_t kType = 534;
  std::uint16_t port = 0;
  static auto fields(auto& m) { return std::tie(m.port); }
};

}  // namespace sandfork::keeper
