#pragma once

#include <sandfork/providers.hpp>

#include "remote/core/fleet.hpp"

namespace sandfork::remote {

class RemoteProvider : public ProviderDriver {
 public:
  RemoteProvider(const Declaration& declaration, const ProviderOptions& options);

  std::string name() const override { return fleet_->declaration().name; }
  Capabilities capabilities() const override { return fleet_->declaration().capabilities(); }
  std::filesystem::path home() const override { return fleet_->home(); }
  std::vector<Diagnosis> diagnose() override;

  std::unique_ptr<SandboxDriver> create(const CreateOptions& options) override;
  std::unique_ptr<SandboxDriver> connect(const std::string& id) override;
  std::vector<SandboxInfo> list() override;
  bool destroy(const std::string& id) override;

  std::vector<Snapshot> list_snapshots() override;
  std::optional<Snapshot> find_snapshot(const std::string& id) override;
  NetworkPolicy snapshot_policy(const std::string& id) override;
  bool delete_snapshot(const std::string& id) override { return fleet_->delete_snapshot(id); }

  std::vector<Finding> collect_garbage(const TaskOptions& options) override;

 protected:
  /// What a new sandbox starts from.
  struct Origin {
    records::Settings settings{};
    /// As in `Order`.
    std::string image{};
    std::string snapshot{};
    /// Our id for that snapshot.
    std::string from{};
  };

  Fleet& fleet() const { return *fleet_; }

 private:
  /// Default: the service's image of that name, and its own choice for `default`.
  virtual Origin find_image(const CreateOptions& options, const WaitContext& wait_context);
  Origin find_origin(const CreateOptions& options, const WaitContext& wait_context);
  /// Waits if it is still being taken.
  std::optional<SnapshotEntry> find_entry(const std::string& snapshot) const;
  /// Destroys the sandbox if it is due, and forgets it if the service has.
  std::optional<Finding> collect(const SandboxEntry& entry, const TaskOptions& options) const;
  void free_name(const std::string& name) const;
  void make(SandboxEntry& entry, const Order& order, const std::string& certificates,
            const WaitContext& wait_context) const;

  std::shared_ptr<Fleet> fleet_;
};

}  // namespace sandfork::remote
