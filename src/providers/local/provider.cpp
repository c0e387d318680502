#include <algorithm>
#include <mutex>

#include <sandfork/local.hpp>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "providers/local/create.hpp"
#include "providers/local/doctor.hpp"
#include "providers/local/helper_process.hpp"
#include "providers/local/host.hpp"
#include "providers/local/local_images.hpp"
#include "providers/local/local_sandbox.hpp"
#include "store/catalog.hpp"

namespace sandfork {
namespace local_provider {
namespace {

class LocalProvider final : public ProviderDriver {
 public:
  explicit LocalProvider(std::string home) : home_(std::move(home)) {}

  std::string name() const override { return "local"; }

  Capabilities capabilities() const override {
    using enum CapabilityMode;
    return {{Capability::run, separate_streams}, {Capability::files, full},
            {Capability::processes, full},       {Capability::terminal, full},
            {Capability::snapshot, filesystem},  {Capability::stop, full},
            {Capability::connect, full},         {Capability::images, full}};
  }

  std::vector<Diagnosis> diagnose() override { return diagnose_host(home_); }

  std::unique_ptr<SandboxDriver> create(const CreateOptions& options) override {
    if (options.network && options.network->mode != NetworkMode::deny_all) {
      fail(ErrorCode::unsupported, "the only network of a local sandbox is deny-all");
    }
    return std::make_unique<LocalSandboxDriver>(store(), create_in_store(*store(), options));
  }

  std::unique_ptr<SandboxDriver> connect(const std::string& id) override {
    return std::make_unique<LocalSandboxDriver>(store(), store::Sandboxes(*store()).get(id));
  }

  std::vector<SandboxInfo> list() override {
    std::vector<SandboxInfo> infos;
    for (store::SandboxRecord& record : store::Sandboxes(*store()).list()) {
      try {
        infos.push_back(LocalSandboxDriver(store(), std::move(record)).info());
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
    std::vector<Snapshot> snapshots;
    std::ranges::transform(store::Snapshots(*store()).list(), std::back_inserter(snapshots),
                           to_snapshot);
    return snapshots;
  }

  std::optional<Snapshot> find_snapshot(const std::string& id) override {
    const auto record = store::Snapshots(*store()).find(id);
    return record ? std::optional(to_snapshot(*record)) : std::nullopt;
  }

  bool delete_snapshot(const std::string& id) override {
    return remove(store::Snapshots(*store()), id);
  }

  Image import_image(const std::filesystem::path& archive, const std::string& name,
                     const ImageOptions& options) override {
    const Fd file = open_at(AT_FDCWD, archive);
    return to_image(local_provider::import_image(*store(), file, archive, name, options));
  }

  std::vector<Image> list_images() override {
    std::vector<Image> images;
    std::ranges::transform(store::Images(*store()).list(), std::back_inserter(images), to_image);
    return images;
  }

  bool delete_image(const std::string& id) override { return remove(store::Images(*store()), id); }

 private:
  /// Opened on first use, so that a call with bad arguments creates nothing.
  std::shared_ptr<const store::Store> store() {
    const std::scoped_lock lock(mutex_);
    if (!store_) {
      store_ = std::make_shared<store::Store>(
          store::Store::open(home_, [] { return runtime::callers_id_range(own_user_name()); }));
    }
    return store_;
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
