#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <sandfork/capabilities.hpp>
#include <sandfork/command.hpp>
#include <sandfork/driver.hpp>
#include <sandfork/files.hpp>
#include <sandfork/network.hpp>
#include <sandfork/process.hpp>
#include <sandfork/provider.hpp>
#include <sandfork/snapshot.hpp>
#include <sandfork/types.hpp>

namespace sandfork {

/// A sandbox created from a snapshot inherits its `cwd`, `env`, `user`, `network`, `host_ports`,
/// `secrets`, `limits` and `rename_assist`. What is set here wins: variable by variable, limit by
/// limit, and otherwise as a whole.
struct CreateOptions {
  /// Required.
  Provider provider{};
  /// Read as Docker reads it. Default: `default`, which is built on first use. Not together with
  /// `from`.
  std::optional<std::string> image{};
  PullPolicy pull_policy = PullPolicy::if_not_present;
  std::optional<SnapshotRef> from{};
  /// Up to 64 letters, digits, `_`, `.` and `-`, starting with a letter or a digit.
  std::string name{};
  /// Absolute, and created if it is missing. Default: `/workspace`.
  std::optional<std::string> cwd{};
  Env env{};
  /// `NAME`, `UID`, or either with `:GROUP`. Default: the image's user, or root.
  std::string user{};
  /// Default: `allow_all`. A policy with only denies adds to that, or to the snapshot's policy.
  std::optional<NetworkPolicy> network{};
  /// TCP ports of the host's loopback that appear on the sandbox's, under any policy.
  std::optional<std::vector<HostPort>> host_ports{};
  /// They work under any policy.
  std::optional<std::vector<Secret>> secrets{};
  /// Adds the certificates that this machine trusts to the sandbox's. `SANDFORK_TRUST_HOST_CA=1`
  /// turns it on for every sandbox.
  bool trust_host_ca = false;
  Limits limits{};
  /// Up to 32, for `Provider::list`.
  Labels labels{};
  /// Makes `fsync` in the sandbox reach the disk.
  bool durable = false;
  /// On by default. Without it, renaming a directory of the image or of a snapshot fails with
  /// EXDEV.
  std::optional<bool> rename_assist{};
  /// Lets the sandbox outlive its handle and this process.
  bool detached = false;
  /// It stops itself after this long with no command, process or file call.
  Timeout idle{};
  /// These two end the creation, with the error `timeout` or `cancelled`, and leave nothing behind.
  Timeout timeout{};
  std::stop_token stop{};
  OnProgress on_progress{};
  /// Variables whose values come from this process's own, such as `{"AUTH", "Bearer ${TOKEN}"}`. A
  /// snapshot keeps that text and not the value, so a restore reads `TOKEN` again. If `env` has a
  /// variable of the same name, this sandbox gets that value and nothing is read.
  Env host_env{};
};

struct ForkOptions {
  std::size_t count = 1;
  /// These two are as in `CreateOptions`.
  bool detached = false;
  std::stop_token stop{};
};

/// A handle on a sandbox, safe to use from several threads. Unless it is detached, the sandbox is
/// destroyed when the handle is, or when this process ends.
class Sandbox {
 public:
  Sandbox(Sandbox&& other) noexcept;
  Sandbox& operator=(Sandbox&& other) noexcept;
  ~Sandbox();

  const std::string& id() const;
  const std::string& cwd() const;
  const Provider& provider() const;
  const Capabilities& capabilities() const;
  SandboxInfo info() const;
  Usage usage() const;

  /// The provider's own object, such as `LocalSandbox`. Fails if this sandbox is of another kind.
  template <class Native>
  Native& raw() const {
    auto* native = dynamic_cast<Native*>(&driver());
    if (native == nullptr) fail_wrong_raw_type();
    return *native;
  }

  /// Returns when the command exits. What it left running in the background runs on.
  RunResult run(const Command& command, const RunOptions& options = {}) const;
  Processes processes() const;
  Files files() const;
  Network network() const;
  Ports ports() const;

  /// The files at one instant. Processes are held still meanwhile, and then carry on.
  Snapshot snapshot(const SnapshotOptions& options = {}) const;
  /// Copies of this sandbox as it is now, with its labels: all of them, or none.
  std::vector<Sandbox> fork(const ForkOptions& options = {}) const;
  /// Kills the processes, and replaces the files with those of any snapshot. Settings stay.
  void rollback(const SnapshotRef& snapshot) const;
  /// What changed up to now. A directory comes before what is in it.
  std::vector<Change> diff(const DiffOptions& options = {}) const;

  /// Holds every process still, and their timeouts. New commands and file calls are refused.
  void pause() const;
  void resume() const;
  /// Ends the processes and keeps the files.
  void stop() const;
  void start() const;
  /// Removes the processes and the files.
  void destroy() const;

 private:
  friend class Provider;
  friend struct Internals;
  friend Sandbox create_sandbox(const CreateOptions& options);
  Sandbox() = default;
  Sandbox(Provider provider, std::unique_ptr<SandboxDriver> driver, bool detached);

  const std::shared_ptr<SandboxState>& state() const;
  SandboxDriver& driver() const;
  [[noreturn]] void fail_wrong_raw_type() const;
  void release() noexcept;

  std::shared_ptr<SandboxState> state_;
};

/// Returns once the sandbox is ready for commands and file calls.
[[nodiscard]] Sandbox create_sandbox(const CreateOptions& options);

/// Calls `body` with a new sandbox, which is cleaned up as on leaving a scope.
template <std::invocable<Sandbox&> Body>
auto with_sandbox(const CreateOptions& options, Body&& body) {
  Sandbox sandbox = create_sandbox(options);
  return std::invoke(std::forward<Body>(body), sandbox);
}

}  // namespace sandfork
