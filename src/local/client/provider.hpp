// The local provider, which runs in the user's program and has keepers and helper programs do the
// work. Images are in local_images.cpp, snapshots in local_snapshots.cpp, and the calls on one
// sandbox in local_sandbox.cpp.
#pragma once

#include <mutex>

#include <sandfork/driver.hpp>

#include "api/workspace_diff.hpp"
#include "local/client/doctor.hpp"
#include "local/client/helper_process.hpp"
#include "local/client/keeper_client.hpp"
#include "local/client/spare_keepers.hpp"
#include "local/common/store/catalog.hpp"

namespace sandfork::local_provider {

class LocalProvider final : public ProviderDriver, public WorkspaceDiffDriver {
 public:
  explicit LocalProvider(std::string home) : home_(std::move(home)) {}
  LocalProvider(const LocalProvider&) = delete;
  LocalProvider& operator=(const LocalProvider&) = delete;
  ~LocalProvider() override { spares(); }

  std::string name() const override { return "local"; }
  Capabilities capabilities() const override;
  std::filesystem::path home() const override { return home_; }
  std::vector<Diagnosis> diagnose() override { return diagnose_host(home_); }

  std::unique_ptr<SandboxDriver> create(const CreateOptions& options) override;
  void start_ahead(std::size_t count) override;
  std::unique_ptr<SandboxDriver> connect(const std::string& id) override;
  std::vector<SandboxInfo> list() override;
  bool destroy(const std::string& id) override;

  std::vector<Snapshot> list_snapshots() override;
  std::optional<Snapshot> find_snapshot(const std::string& id) override;
  NetworkPolicy snapshot_policy(const std::string& id) override;
  bool delete_snapshot(const std::string& id) override;
  std::vector<Change> diff(const std::string& snapshot, const DiffOptions& options) override;
  std::vector<FileDiff> diff_workspace(const std::string& since, const std::string& snapshot,
                                       const WorkspaceDiffOptions& options,
                                       const std::stop_token& stop) override;
  std::optional<Snapshot> combine_snapshots(const std::string& base, const std::string& source,
                                            const std::vector<std::string>& paths,
                                            const std::stop_token& stop) override;
  void export_snapshot(const std::string& id, const std::filesystem::path& path,
                       const ExportOptions& options) override;
  Snapshot import_snapshot(const std::filesystem::path& path,
                           const ImportOptions& options) override;

  Image resolve_image(const std::string& reference, PullPolicy policy,
                      const TaskOptions& options) override;
  Image pull_image(const std::string& reference, const TaskOptions& options) override;
  std::string push_image(const std::string& id, const std::string& reference,
                         const TaskOptions& options) override {
    return push(id, reference, /*with_env=*/false, options);
  }
  std::string push_image_with_env(const std::string& id, const std::string& reference,
                                  const TaskOptions& options) override {
    return push(id, reference, /*with_env=*/true, options);
  }
  Image build_image(const std::filesystem::path& context, const std::string& name,
                    const BuildOptions& options) override;
  Image tag_image(const std::string& id, const std::string& name) override;
  Image import_image(const std::filesystem::path& archive, const std::string& name,
                     const TaskOptions& options) override;
  std::vector<Image> list_images() override;
  bool delete_image(const std::string& id) override;

  std::vector<DiskUsage> disk_usage(const TaskOptions& options) override;
  std::vector<Finding> check(const TaskOptions& options) override;
  std::vector<Finding> collect_garbage(const TaskOptions& options) override;

 private:
  /// Opens the store on first use, so that a call with bad arguments creates nothing.
  std::shared_ptr<const store::Store> shared_store();
  const store::Store& store() { return *shared_store(); }
  /// Returns null unless this process has called `start_ahead`.
  std::shared_ptr<SpareKeepers> spares();
  bool remove_if_abandoned(const records::SandboxRecord& sandbox);
  std::string push(const std::string& id, const std::string& reference, bool with_env,
                   const TaskOptions& options);

  template <class Record>
  bool remove(const store::Catalog<Record>& catalog, const std::string& id_or_name) {
    const auto id = catalog.resolve(id_or_name);
    if (!id) return false;
    catalog.remove(*id);
    start_maintenance(store());
    return true;
  }

  std::string home_;
  std::mutex mutex_;
  std::shared_ptr<const store::Store> store_;
  std::shared_ptr<SpareKeepers> spares_;
};

std::unique_ptr<SandboxDriver> make_sandbox_driver(std::shared_ptr<const store::Store> store,
                                                   records::SandboxRecord record);
/// Succeeds if the sandbox is already gone.
void destroy_sandbox(const KeeperClient& keeper);
/// Compares a sandbox's files in place. Returns nothing if its keeper is too old to allow that.
std::optional<std::vector<Change>> diff_sandbox(const KeeperClient& keeper,
                                                const DiffOptions& options);

struct OpenSnapshot {
  records::SnapshotRecord record;
  std::string layer;
};
/// Gets a snapshot ready for use. Fetches its files if they are still in a registry, and fails with
/// `damaged` if they cannot be trusted.
OpenSnapshot open_snapshot(const store::Store& store, const std::string& id_or_name,
                           const WaitContext& wait_context = {},
                           const OnProgress& on_progress = {});
Snapshot to_snapshot(const store::Store& store, const records::SnapshotRecord& record);
/// Pushes the layers that a registry's repository lacks, and returns the text with which another
/// store can fetch the snapshot. `stays` is false if the snapshot is about to be deleted.
std::string push_snapshot(const store::Store& store, const std::string& id,
                          const std::string& repository, bool stays, const TaskOptions& options);

/// Returns the name under which the store keeps an image, given any spelling of it.
std::string stored_name(const std::string& reference);
records::ImageRecord find_or_fetch_image(const store::Store& store, const std::string& reference,
                                         PullPolicy policy, const WaitContext& wait_context,
                                         const OnProgress& on_progress);
/// Returns a file for `docker load`, in which the image is called `tag`.
Fd save_image(const std::string& home, const std::string& id, const std::string& tag,
              const TaskOptions& options);

}  // namespace sandfork::local_provider
