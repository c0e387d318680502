// Implements `Provider`: each call checks its arguments, and passes them to the driver.
#include <algorithm>
#include <tuple>

#include <sandfork/provider.hpp>

#include "api/session_index.hpp"
#include "api/state.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"

namespace sandfork {
namespace {

template <class Action>
auto call(const std::shared_ptr<ProviderDriver>& driver, std::string_view operation,
          const Action& action) {
  if (!driver) {
    throw Error(ErrorCode::invalid_input, "the provider is empty; use `local()` or `make_provider`",
                "", std::string(operation));
  }
  return annotated(driver->name(), operation, [&] { return std::invoke(action, *driver); });
}

template <class Item>
std::vector<Item> oldest_first(std::vector<Item> items) {
  std::ranges::sort(items, {}, [](const Item& item) { return std::tie(item.created, item.id); });
  return items;
}

}  // namespace

Provider::Provider(std::shared_ptr<ProviderDriver> driver) : driver_(std::move(driver)) {}

std::string Provider::name() const { return call(driver_, "name", &ProviderDriver::name); }

Capabilities Provider::capabilities() const {
  return call(driver_, "capabilities", &ProviderDriver::capabilities);
}

std::vector<Diagnosis> Provider::diagnose() const {
  return call(driver_, "diagnose", &ProviderDriver::diagnose);
}

Sandbox Provider::connect(const std::string& id) const {
  return call(driver_, "connect", [&](ProviderDriver& driver) {
    validate_reference("sandbox", id);
    Sandbox sandbox(*this, driver.connect(resolve_sandbox_name(id, driver)), /*detached=*/true);
    sandbox.state_->is_session = sandbox.info().labels.contains(kSessionLabel);
    return sandbox;
  });
}

std::vector<SandboxInfo> Provider::list(const Labels& labels) const {
  auto sandboxes = call(driver_, "list", &ProviderDriver::list);
  std::erase_if(sandboxes, [&](const SandboxInfo& info) {
    return !std::ranges::includes(info.labels, labels);
  });
  for (SandboxInfo& info : sandboxes) info = with_session_name(std::move(info));
  return oldest_first(std::move(sandboxes));
}

bool Provider::destroy(const std::string& id) const {
  return call(driver_, "destroy", [&](ProviderDriver& driver) {
    validate_reference("sandbox", id);
    return driver.destroy(resolve_sandbox_name(id, driver));
  });
}

std::vector<Snapshot> Provider::list_snapshots() const {
  return oldest_first(call(driver_, "list_snapshots", &ProviderDriver::list_snapshots));
}

std::optional<Snapshot> Provider::find_snapshot(const SnapshotRef& snapshot) const {
  return call(driver_, "find_snapshot", [&](ProviderDriver& driver) {
    validate_reference("snapshot", snapshot.id_or_name);
    return driver.find_snapshot(snapshot.id_or_name);
  });
}

bool Provider::delete_snapshot(const SnapshotRef& snapshot) const {
  return call(driver_, "delete_snapshot", [&](ProviderDriver& driver) {
    validate_reference("snapshot", snapshot.id_or_name);
    return driver.delete_snapshot(snapshot.id_or_name);
  });
}

std::vector<Change> Provider::diff(const SnapshotRef& snapshot, const DiffOptions& options) const {
  return call(driver_, "diff", [&](ProviderDriver& driver) {
    validate_reference("snapshot", snapshot.id_or_name);
    validate(options);
    return driver.diff(snapshot.id_or_name, options);
  });
}

void Provider::export_snapshot(const SnapshotRef& snapshot, const std::filesystem::path& file,
                               const ExportOptions& options) const {
  call(driver_, "export_snapshot", [&](ProviderDriver& driver) {
    validate_reference("snapshot", snapshot.id_or_name);
    validate_path(file);
    if (options.since) validate_reference("snapshot", options.since->id_or_name);
    driver.export_snapshot(snapshot.id_or_name, file, options);
  });
}

Snapshot Provider::import_snapshot(const std::filesystem::path& file,
                                   const ImportOptions& options) const {
  return call(driver_, "import_snapshot", [&](ProviderDriver& driver) {
    if (!options.name.empty()) validate_name("snapshot", options.name);
    validate_path(file);
    if (options.onto) validate_reference("snapshot", options.onto->id_or_name);
    return driver.import_snapshot(file, options);
  });
}

Image Provider::resolve_image(const std::string& reference, PullPolicy policy,
                              const TaskOptions& options) const {
  return call(driver_, "resolve_image", [&](ProviderDriver& driver) {
    validate_reference("image", reference);
    return driver.resolve_image(reference, policy, options);
  });
}

Image Provider::pull_image(const std::string& reference, const TaskOptions& options) const {
  return call(driver_, "pull_image", [&](ProviderDriver& driver) {
    validate_image_name(reference);
    return driver.pull_image(reference, options);
  });
}

std::string Provider::push_image(const std::string& id, const std::string& reference,
                                 const TaskOptions& options, bool with_env) const {
  return call(driver_, "push_image", [&](ProviderDriver& driver) {
    validate_reference("image", id);
    validate_tag(reference);
    return with_env ? driver.push_image_with_env(id, reference, options)
                    : driver.push_image(id, reference, options);
  });
}

Image Provider::build_image(const std::filesystem::path& context, const std::string& name,
                            const BuildOptions& options) const {
  return call(driver_, "build_image", [&](ProviderDriver& driver) {
    validate_path(context);
    validate_tag(name);
    BuildOptions checked = options;
    if (trusts_host_ca_everywhere()) checked.trust_host_ca = true;
    return driver.build_image(context, name, checked);
  });
}

Image Provider::tag_image(const std::string& id, const std::string& name) const {
  return call(driver_, "tag_image", [&](ProviderDriver& driver) {
    validate_reference("image", id);
    validate_tag(name);
    return driver.tag_image(id, name);
  });
}

Image Provider::import_image(const std::filesystem::path& archive, const std::string& name,
                             const TaskOptions& options) const {
  return call(driver_, "import_image", [&](ProviderDriver& driver) {
    validate_tag(name);
    validate_path(archive);
    return driver.import_image(archive, name, options);
  });
}

std::vector<Image> Provider::list_images() const {
  return oldest_first(call(driver_, "list_images", &ProviderDriver::list_images));
}

bool Provider::delete_image(const std::string& id) const {
  return call(driver_, "delete_image", [&](ProviderDriver& driver) {
    validate_reference("image", id);
    return driver.delete_image(id);
  });
}

std::vector<DiskUsage> Provider::disk_usage(const TaskOptions& options) const {
  return call(driver_, "disk_usage",
              [&](ProviderDriver& driver) { return driver.disk_usage(options); });
}

std::vector<Finding> Provider::check(const TaskOptions& options) const {
  return call(driver_, "check", [&](ProviderDriver& driver) { return driver.check(options); });
}

void Provider::start_ahead(std::size_t count) const {
  call(driver_, "start_ahead", [&](ProviderDriver& driver) {
    if (count > 64) fail_input("at most 64 sandboxes can be started ahead");
    driver.start_ahead(count);
  });
}

std::vector<Finding> Provider::collect_garbage(const TaskOptions& options) const {
  return call(driver_, "collect_garbage", [&](ProviderDriver& driver) {
    std::vector<Finding> removed = driver.collect_garbage(options);
    SessionIndex::sweep(driver);
    return removed;
  });
}

}  // namespace sandfork
