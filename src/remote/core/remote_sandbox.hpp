// The driver of one sandbox of Docker or a hosted service. Commands and file calls go to the guest,
// and everything else goes to the service.
#pragma once

#include <sandfork/providers.hpp>

#include "api/host_env_driver.hpp"
#include "remote/core/guest_connection.hpp"

namespace sandfork::remote {

class RemoteSandboxDriver final : public SandboxDriver, public RemoteSandbox, public HostEnvDriver {
 public:
  RemoteSandboxDriver(std::shared_ptr<ProviderState> provider_state, SandboxEntry entry);

  std::string id() const override { return entry_.record.id; }
  std::string cwd() const override { return entry_.record.settings.cwd; }
  SandboxInfo info() override;
  Usage usage() override;

  Exit run(const Command& command, const RunOptions& options) override;
  std::unique_ptr<ProcessDriver> start_process(const Command& command,
                                               const StartOptions& options) override;
  std::unique_ptr<ProcessDriver> attach_process(const std::string& id) override;
  std::vector<ProcessInfo> list_processes() override;
  FilesDriver& files() override { return *files_; }

  Snapshot snapshot(const SnapshotOptions& options) override;
  Snapshot temporary_snapshot(const TaskOptions& /*task*/) override;
  void stop() override;
  void start() override;
  void destroy() override { state_->destroy(id()); }

  void set_network_policy(const NetworkPolicy& policy) override;
  void add_denies(const std::vector<std::string>& entries) override;
  NetworkStatus network_status() override;
  ExposedPort expose(std::uint16_t port) override;
  ExposedPort expose_with(std::uint16_t port, const ExposeOptions& options) override;
  void close_port(std::uint16_t port) override;

  void add_host_env(const Env& host_env) override;

  std::string native_id() const override { return entry_.remote_id; }
  bool is_gone() const override { return state_->service().state(entry_.remote_id) == State::gone; }
  Response request(const std::string& method, const std::string& path,
                   const std::string& json) const override;

 private:
  using Entry = SandboxEntry;

  StartOptions with_settings(StartOptions options) const;

  /// Reads the entry from the state store. Fails if the sandbox is destroyed.
  Entry current() const;
  /// Calls `action` under the entry's lock, and writes the entry even if that fails.
  void change(const std::function<void(Entry&)>& action) const;
  /// Returns the state once it has stopped changing. Fails if the sandbox is gone.
  State settled_state() const;
  void stop(Entry& entry) const;
  void start(Entry& entry) const;
  /// Whether the provider's ports have this mode. In the mode `loopback`, a process of this machine
  /// listens for each exposed port, as with Docker.
  bool has_ports(CapabilityMode mode) const;
  /// Starts the forwarders that the record asks for. A port that is taken stays closed.
  void reopen_ports(Entry& entry) const;
  Snapshot take(records::SnapshotRecord record, bool sync) const;

  std::shared_ptr<ProviderState> state_;
  /// The entry as it was first read. Only its fields that never change may be used.
  Entry entry_;
  GuestConnection guest_;
  std::unique_ptr<FilesDriver> files_;
};

/// Returns what the service needs to create the sandbox, or to start it again.
SandboxSpec spec_for(const records::SandboxRecord& record);

}  // namespace sandfork::remote
