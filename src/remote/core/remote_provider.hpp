// The provider driver of Docker and the hosted services. It creates, finds and lists sandboxes and
// snapshots, and collects garbage.
#pragma once

#include <sandfork/providers.hpp>

#include "remote/core/provider_state.hpp"

namespace sandfork::remote {

class RemoteProvider : public ProviderDriver {
 public:
  RemoteProvider(const Declaration& declaration, const ProviderOptions& options);

  std::string name() const override { return state_->declaration().name; }
  Capabilities capabilities() const override { return state_->declaration().capabilities(); }
  std::filesystem::path home() const override { return state_->home(); }
  std::vector<Diagnosis> diagnose() override;

  std::unique_ptr<SandboxDriver> create(const CreateOptions& options) override;
  std::unique_ptr<SandboxDriver> connect(const std::string& id) override;
  std::vector<SandboxInfo> list() override;
  bool destroy(const std::string& id) override;

  std::vector<Snapshot> list_snapshots() override;
  std::optional<Snapshot> find_snapshot(const std::string& id) override;
  NetworkPolicy snapshot_policy(const std::string& id) override;
  bool delete_snapshot(const std::string& id) override { return state_->delete_snapshot(id); }

  std::vector<Finding> collect_garbage(const TaskOptions& options) override;

 protected:
  /// What a new sandbox starts from.
  struct SandboxSource {
    records::Settings settings{};
    /// The image and the snapshot are named as in `SandboxSpec`.
    std::string image{};
    std::string snapshot{};
    /// Our id for that snapshot.
    std::string from{};
  };

  ProviderState& provider_state() const { return *state_; }

 private:
  /// By default, returns the service's image of that name, or its own choice for `default`.
  virtual SandboxSource find_image(const CreateOptions& options, const WaitContext& wait);
  SandboxSource find_source(const CreateOptions& options, const WaitContext& wait);
  /// Finds a snapshot's entry, and waits if the snapshot is still being taken.
  std::optional<SnapshotEntry> find_entry(const std::string& snapshot) const;
  /// Destroys the sandbox if it is due, and removes its entry if the service has lost it.
  std::optional<Finding> collect(const SandboxEntry& entry, const TaskOptions& options) const;
  void free_name(const std::string& name) const;
  void create_at_service(SandboxEntry& entry, const SandboxSpec& spec,
                         const std::string& certificates, const WaitContext& wait) const;

  std::shared_ptr<ProviderState> state_;
};

}  // namespace sandfork::remote
