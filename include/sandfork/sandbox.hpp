// Creating a sandbox, and the handle through which it is used.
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
  /// The provider on which the sandbox runs. Required.
  Provider provider{};
  /// An image reference, as Docker reads it. Default: `default`, which is built on first use. It
  /// cannot be combined with `from`.
  std::optional<std::string> image{};
  PullPolicy pull_policy = PullPolicy::if_not_present;
  /// A snapshot to start from, in place of an image.
  std::optional<SnapshotRef> from{};
  /// Up to 64 letters, digits, `_`, `.` and `-`, starting with a letter or a digit.
  std::string name{};
  /// The absolute folder in which commands start. It is created if it is missing. Default:
  /// `/workspace`.
  std::optional<std::string> cwd{};
  Env env{};
  /// `NAME`, `UID`, or either with `:GROUP`. Default: the image's user, or root.
  std::string user{};
  /// Default: `allow_all`. A policy with only denies adds to that, or to the snapshot's policy.
  std::optional<NetworkPolicy> network{};
  /// TCP ports of the host's loopback that appear on the sandbox's, under any policy.
  std::optional<std::vector<HostPort>> host_ports{};
  /// Keys that the sandbox can use without seeing them. They work under any policy.
  std::optional<std::vector<Secret>> secrets{};
  /// Adds the certificates that this machine trusts to the sandbox's. `SANDFORK_TRUST_HOST_CA=1`
  /// turns it on for every sandbox.
  bool trust_host_ca = false;
  Limits limits{};
  /// Up to 32 labels, by which `Provider::list` can find the sandbox.
  Labels labels{};
  /// Makes `fsync` in the sandbox reach the disk.
  bool durable = false;
  /// Lets programs rename a directory of the image or of a snapshot, which otherwise fails with
  /// EXDEV. Default: on.
  std::optional<bool> rename_assist{};
  /// Lets the sandbox outlive its handle and this process.
  bool detached = false;
  /// The sandbox stops itself after this long with no command, process or file call.
  Timeout idle{};
  /// `timeout` and `stop` end the creation, with the error `timeout` or `cancelled`, and leave
  /// nothing behind.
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
  /// `detached` and `stop` are as in `CreateOptions`.
  bool detached = false;
  std::stop_token stop{};
  /// This is as in `SnapshotOptions`.
  OnProgress on_progress{};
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

  /// Returns the provider's own object, such as `LocalSandbox`. Fails if this sandbox is of another
  /// kind.
  template <class Native>
  Native& raw() const {
    auto* native = dynamic_cast<Native*>(&driver());
    if (native == nullptr) fail_wrong_raw_type();
    return *native;
  }

  /// Runs a command, and returns when it exits. What it left running in the background runs on.
  RunResult run(const Command& command, const RunOptions& options = {}) const;
  Processes processes() const;
  Files files() const;
  Network network() const;
  Ports ports() const;

  /// Saves the files as they are at one instant. Processes are frozen meanwhile, and then carry on.
  Snapshot snapshot(const SnapshotOptions& options = {}) const;
  /// Makes copies of this sandbox as it is now, with its labels. Either all are made, or none.
  std::vector<Sandbox> fork(const ForkOptions& options = {}) const;
  /// Kills the processes, and replaces the files with those of any snapshot. Settings stay.
  void rollback(const SnapshotRef& snapshot) const;
  /// Returns what has changed up to now. A directory comes before what is in it.
  std::vector<Change> diff(const DiffOptions& options = {}) const;

  /// Freezes every process, and its timeout. New commands and file calls are refused until
  /// `resume`.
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
