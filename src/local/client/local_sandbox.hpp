#pragma once

#include <sandfork/driver.hpp>
#include <sandfork/local.hpp>

#include "api/expiry.hpp"
#include "api/host_env_driver.hpp"
#include "api/records/records.hpp"
#include "local/client/keeper_client.hpp"
#include "local/client/local_files.hpp"

namespace sandfork::local_provider {

// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): it is, through `SandboxDriver`.
class LocalSandboxDriver final : public SandboxDriver,
                                 public LocalSandbox,
                                 public ExpiryDriver,
                                 public HostEnvDriver {
 public:
  LocalSandboxDriver(std::shared_ptr<const store::Store> store, records::SandboxRecord record);

  std::string id() const override { return record_.id; }
  std::string cwd() const override { return record_.settings.cwd; }
  SandboxInfo info() override;
  Exit run(const Command& command, const RunOptions& options) override;
  FilesDriver& files() override { return files_; }
  void destroy() override;
  std::unique_ptr<ProcessDriver> start_process(const Command& command,
                                               const StartOptions& options) override;
  std::unique_ptr<ProcessDriver> attach_process(const std::string& id) override;
  std::vector<ProcessInfo> list_processes() override;
  Snapshot snapshot(const SnapshotOptions& options) override;
  Snapshot temporary_snapshot() override;
  void undo_temporary_snapshot() override;
  std::optional<std::vector<Change>> diff(const DiffOptions& options) override;
  void rollback(const std::string& snapshot) override;
  Usage usage() override;
  void pause() override;
  void resume() override;
  void stop() override;
  void start() override;
  void set_network_policy(const NetworkPolicy& policy) override;
  void add_denies(const std::vector<std::string>& entries) override;
  void add_host_port(const HostPort& port) override;
  void remove_host_port(std::uint16_t inside) override;
  NetworkStatus network_status() override;
  std::unique_ptr<ObservationDriver> observe(OnBrokeredRequest on_request) override;
  std::unique_ptr<LoanDriver> lend(const std::vector<Route>& routes) override;
  ExposedPort expose_with(std::uint16_t port, const ExposeOptions& options) override;
  void close_port(std::uint16_t port) override;

  void set_expiry(const Expiry& expiry) override;
  void add_host_env(const Env& host_env) override;
  std::optional<int> keeper_pid() const override { return keeper_.pid(); }

 private:
  records::SandboxRecord record_;
  KeeperClient keeper_;
  LocalFiles files_;
};

/// Succeeds if the sandbox is gone already.
void destroy_sandbox(const KeeperClient& keeper);

}  // namespace sandfork::local_provider
