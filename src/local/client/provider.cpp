#include <mutex>

#include <sandfork/local.hpp>

#include "api/home.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "local/client/create.hpp"
#include "local/client/doctor.hpp"
#include "local/client/helper_process.hpp"
#include "local/client/host.hpp"
#include "local/client/local_images.hpp"
#include "local/client/local_sandbox.hpp"
#include "local/client/local_snapshots.hpp"
#include "local/client/local_storage.hpp"
#include "local/common/store/abandoned.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/check.hpp"
#include "local/common/store/maintenance.hpp"

namespace sandfork {
namespace local_provider {
namespace {

class LocalProvider final : public ProviderDriver, public WorkspaceDiffDriver {
 public:
  explicit LocalProvider(std::string home) : home_(std::move(home)) {}

  std::string name() const override { return "local"; }

  Capabilities capabilities() const override {
    using enum CapabilityMode;
    return {{Capability::run, separate_streams}, {Capability::files, full},
            {Capability::processes, full},       {Capability::terminal, full},
            {Capability::snapshot, filesystem},  {Capability::live_snapshot, full},
            {Capability::stop, filesystem},      {Capability::connect, full},
            {Capability::images, full},          {Capability::pause, full},
            {Capability::rollback, full},        {Capability::diff, full},
            {Capability::archives, full},        {Capability::limits, full},
            {Capability::disk_limit, full},      {Capability::ttl, full},
            {Capability::storage, full},         {Capability::network, full},
            {Capability::network_rules, full},   {Capability::network_change, full},
            {Capability::broker, full},          {Capability::host_ports, full},
            {Capability::ports, loopback},       {Capability::idle_stop, full}};
  }

  std::filesystem::path home() const override { return home_; }

  std::vector<Diagnosis> diagnose() override { return diagnose_host(home_); }

  std::unique_ptr<SandboxDriver> create(const CreateOptions& options) override {
    return std::make_unique<LocalSandboxDriver>(store(), create_in_store(*store(), options));
  }

  std::unique_ptr<SandboxDriver> connect(const std::string& id) override {
    const store::Sandboxes sandboxes(*store());
    records::SandboxRecord record = sandboxes.get(id);
    if (remove_if_abandoned(record)) sandboxes.fail_not_found(id);
    return std::make_unique<LocalSandboxDriver>(store(), std::move(record));
  }

  std::vector<SandboxInfo> list() override {
    std::vector<SandboxInfo> infos;
    for (auto& [record, unreadable] : store::Sandboxes(*store()).list()) {
      if (remove_if_abandoned(record)) continue;
      try {
        infos.push_back(LocalSandboxDriver(store(), std::move(record)).info());
        if (!unreadable.empty()) infos.back().damage = unreadable;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::not_found) throw;  // Destroyed just now.
      }
    }
    return infos;
  }

  bool destroy(const std::string& id) override {
    const auto found = store::Sandboxes(*store()).resolve(id);
    if (found) destroy_sandbox({store(), *found});
    return found.has_value();
  }

  std::vector<Snapshot> list_snapshots() override {
    return local_provider::list_snapshots(*store());
  }

  std::optional<Snapshot> find_snapshot(const std::string& id) override {
    const auto record = store::Snapshots(*store()).find(id);
    return record ? std::optional(to_snapshot(*store(), *record)) : std::nullopt;
  }

  NetworkPolicy snapshot_policy(const std::string& id) override {
    const store::Snapshots snapshots(*store());
    const auto record = snapshots.find(id);
    if (!record) snapshots.fail_not_found(id);
    return record->settings.network;
  }

  bool delete_snapshot(const std::string& id) override {
    return remove(store::Snapshots(*store()), id);
  }

  std::vector<Change> diff(const std::string& snapshot, const DiffOptions& options) override {
    return local_provider::diff(*store(), snapshot, options);
  }

  std::vector<FileDiff> diff_workspace(const std::string& since, const std::string& snapshot,
                                       const WorkspaceDiffOptions& options,
                                       const std::stop_token& stop) override {
    return local_provider::diff_workspace(*store(), since, snapshot, options, stop);
  }

  std::optional<Snapshot> graft(const std::string& base, const std::string& source,
                                const std::vector<std::string>& paths,
                                const std::stop_token& stop) override {
    return local_provider::graft(*store(), base, source, paths, stop);
  }

  void export_snapshot(const std::string& id, const std::filesystem::path& file,
                       const ExportOptions& options) override {
    local_provider::export_snapshot(*store(), id, file, options);
  }

  Snapshot import_snapshot(const std::filesystem::path& file,
                           const ImportOptions& options) override {
    const Fd archive = open_at(AT_FDCWD, file);
    return local_provider::import_snapshot(*store(), archive, file, options);
  }

  Image resolve_image(const std::string& reference, PullPolicy policy,
                      const TaskOptions& options) override {
    return to_image(local_provider::resolve_image(*store(), reference, policy,
                                                  {.stop = options.stop}, options.on_progress));
  }

  Image pull_image(const std::string& reference, const TaskOptions& options) override {
    return to_image(local_provider::pull_image(*store(), reference, options));
  }

  std::string push_image(const std::string& id, const std::string& reference,
                         const TaskOptions& options) override {
    return local_provider::push_image(*store(), id, reference, /*with_env=*/false, options);
  }

  std::string push_image_with_env(const std::string& id, const std::string& reference,
                                  const TaskOptions& options) override {
    return local_provider::push_image(*store(), id, reference, /*with_env=*/true, options);
  }

  Image build_image(const std::filesystem::path& context, const std::string& name,
                    const BuildOptions& options) override {
    return to_image(local_provider::build_image(*store(), context, name, options));
  }

  Image tag_image(const std::string& id, const std::string& name) override {
    return to_image(local_provider::tag_image(*store(), id, name));
  }

  Image import_image(const std::filesystem::path& archive, const std::string& name,
                     const TaskOptions& options) override {
    const Fd file = open_at(AT_FDCWD, archive);
    return to_image(local_provider::import_image(*store(), file, archive, name, options));
  }

  std::vector<Image> list_images() override {
    std::vector<Image> images;
    for (const auto& listed : store::Images(*store()).list())
      images.push_back(to_image(listed.record));
    return images;
  }

  bool delete_image(const std::string& id) override {
    return remove(store::Images(*store()), stored_name(id));
  }

  std::vector<DiskUsage> disk_usage(const TaskOptions& options) override {
    return local_provider::disk_usage(*store(), options);
  }

  std::vector<Finding> check(const TaskOptions& options) override {
    return store::check_store(*store(), {.stop = options.stop});
  }

  std::vector<Finding> collect_garbage(const TaskOptions& options) override {
    return local_provider::collect_garbage(*store(), options);
  }

 private:
  /// Opened on first use, so that a call with bad arguments creates nothing.
  std::shared_ptr<const store::Store> store() {
    const std::scoped_lock lock(mutex_);
    if (!store_) {
      store_ = std::make_shared<store::Store>(open_store(home_));
      if (store::needs_tidying(*store_)) start_tidying(*store_);
    }
    return store_;
  }

  bool remove_if_abandoned(const records::SandboxRecord& sandbox) {
    const bool removed = store::discard_if_abandoned(*store(), sandbox);
    if (removed) start_tidying(*store());
    return removed;
  }

  template <class Record>
  bool remove(const store::Catalog<Record>& catalog, const std::string& id_or_name) {
    const auto id = catalog.resolve(id_or_name);
    if (!id) return false;
    catalog.remove(*id);
    start_tidying(*store());
    return true;
  }

  std::string home_;
  std::mutex mutex_;
  std::shared_ptr<const store::Store> store_;
};

}  // namespace
}  // namespace local_provider

Provider local(const LocalOptions& options) {
  using namespace local_provider;
  return Provider(std::make_shared<LocalProvider>(resolve_home(options.home)));
}

}  // namespace sandfork
