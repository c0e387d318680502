#include "local/client/provider.hpp"

#include <unistd.h>

#include <sandfork/local.hpp>

#include "api/home.hpp"
#include "api/values/network_layout.hpp"
#include "base/errors.hpp"
#include "local/client/shared_certificates.hpp"
#include "local/common/network/relay_secrets.hpp"
#include "local/common/store/default_image.hpp"
#include "local/common/store/integrity.hpp"
#include "local/common/store/layers.hpp"
#include "local/common/store/maintenance.hpp"
#include "local/common/store/protocol.hpp"
#include "local/keeper/protocol.hpp"

namespace sandfork::local_provider {
namespace {

struct StartingPoint {
  records::Settings settings;
  std::string snapshot;
  std::string layer;
};

StartingPoint find_starting_point(const store::Store& store, const CreateOptions& options,
                                  const WaitContext& wait_context) {
  if (options.from) {
    auto [snapshot, layer] =
        open_snapshot(store, options.from->id_or_name, wait_context, options.on_progress);
    return {std::move(snapshot.settings), std::move(snapshot.id), std::move(layer)};
  }
  const auto image =
      find_or_fetch_image(store, options.image.value_or(std::string(images::kDefaultImage)),
                          options.pull_policy, wait_context, options.on_progress);
  return {{.image = image.name,
           .user = image.user,
           .env = image.env,
           .network = {NetworkMode::allow_all},
           .image_env = image.env},
          "",
          store::require_layer(store, store::Images::path_of(image.id))};
}

/// Sends a request to the store helper, and makes a `Result` from the fields of each `Answer`.
template <wire::Message Answer, class Result, wire::Message Request>
std::vector<Result> ask_store_helper(const store::Store& store, const Request& request,
                                     const TaskOptions& options) {
  HelperProcess helper = HelperProcess::start_store_helper(store);
  helper.channel().send(request);
  std::vector<Result> results;
  helper.receive_until({.stop = options.stop}, options.on_progress, [&](const Frame& frame) {
    if (frame.is<Done>()) return true;
    const auto answer = frame.as<Answer>();
    std::apply([&](const auto&... field) { results.push_back({field...}); },
               Answer::fields(answer));
    return false;
  });
  return results;
}

}  // namespace

Capabilities LocalProvider::capabilities() const {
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

std::unique_ptr<SandboxDriver> LocalProvider::create(const CreateOptions& options) {
  const WaitContext wait_context{deadline_after(options.timeout), options.stop};
  store::Sandboxes(store()).require_free_name(options.name);
  // A missing key is reported now, and not after a long wait for an image to be built.
  if (options.secrets) network::read_relay_secrets(*options.secrets);
  // The keeper's program loads while this process reads the store.
  const std::shared_ptr<SpareKeepers> pool = spares();
  std::optional<HelperProcess> started;
  if (!pool) started.emplace(HelperProcess::start_keeper(store()));
  const auto certificates =
      options.trust_host_ca ? share_host_certificates(home_) : SharedCertificates();
  StartingPoint start = find_starting_point(store(), options, wait_context);
  records::SandboxRecord record = records::new_sandbox_record(
      store::Sandboxes::new_id(), start.snapshot, std::move(start.settings), options);
  const records::Settings& settings = record.settings;
  if (network::is_open(settings.network) || !settings.secrets.empty())
    network::require_usable_proxies();
  const Fd secrets_fd = network::make_secrets_fd(network::read_relay_secrets(settings.secrets));
  if (!options.detached) record.owner = identify(::getpid());
  if (auto spare = pool ? pool->take(settings) : std::nullopt) {
    record.id = spare->record.id;
    started.emplace(std::move(spare->keeper));
  }
  HelperProcess& keeper =
      started ? *started : started.emplace(HelperProcess::start_keeper(store()));
  keeper.channel().send(
      keeper::Create{records::to_text(record), start.layer, "", certificates.hashes},
      {secrets_fd.get(), certificates.file.get()});
  try {
    keeper.await<Done>(wait_context, options.on_progress);
  } catch (const Error&) {
    // The keeper may have finished just as we gave up. Our caller then destroys the sandbox.
    const bool gave_up = has_passed(wait_context.deadline) || options.stop.stop_requested();
    if (!gave_up || !store::Sandboxes(store()).resolve(record.id)) throw;
  }
  if (pool) pool->refill(settings);
  return make_sandbox_driver(shared_store(), std::move(record));
}

void LocalProvider::start_ahead(std::size_t count) {
  // The old spares end when the last creation that uses them does, and not under the lock.
  const auto old = spares();
  if (old && old->count() == count) return;
  auto next = count == 0 ? nullptr : std::make_shared<SpareKeepers>(shared_store(), count);
  const std::scoped_lock lock(mutex_);
  spares_ = std::move(next);
}

std::shared_ptr<SpareKeepers> LocalProvider::spares() {
  const std::scoped_lock lock(mutex_);
  if (spares_ && spares_->is_inherited()) {
    // The spares and their thread are the parent's, so this copy must never be destroyed.
    static auto* const inherited = new std::vector<std::shared_ptr<SpareKeepers>>;
    inherited->push_back(std::exchange(spares_, nullptr));
  }
  return spares_;
}

std::unique_ptr<SandboxDriver> LocalProvider::connect(const std::string& id) {
  const store::Sandboxes sandboxes(store());
  records::SandboxRecord record = sandboxes.get(id);
  if (remove_if_abandoned(record)) sandboxes.fail_not_found(id);
  return make_sandbox_driver(shared_store(), std::move(record));
}

std::vector<SandboxInfo> LocalProvider::list() {
  std::vector<SandboxInfo> infos;
  for (auto& [record, unreadable] : store::Sandboxes(store()).list()) {
    if (remove_if_abandoned(record)) continue;
    // The sandbox may just have been destroyed.
    unless_error(ErrorCode::not_found, [&] {
      infos.push_back(make_sandbox_driver(shared_store(), std::move(record))->info());
      if (!unreadable.empty()) infos.back().damage = unreadable;
    });
  }
  return infos;
}

bool LocalProvider::destroy(const std::string& id) {
  const auto found = store::Sandboxes(store()).resolve(id);
  if (found) destroy_sandbox({shared_store(), *found});
  return found.has_value();
}

std::vector<DiskUsage> LocalProvider::disk_usage(const TaskOptions& options) {
  return ask_store_helper<store::Measured, DiskUsage>(store(), store::Measure{}, options);
}

std::vector<Finding> LocalProvider::check(const TaskOptions& options) {
  return store::check_store(store(), {.stop = options.stop});
}

std::vector<Finding> LocalProvider::collect_garbage(const TaskOptions& options) {
  return ask_store_helper<store::Collected, Finding>(store(), store::Collect{}, options);
}

std::shared_ptr<const store::Store> LocalProvider::shared_store() {
  const std::scoped_lock lock(mutex_);
  if (!store_) {
    store_ = std::make_shared<store::Store>(open_store(home_));
    if (store::needs_maintenance(*store_)) start_maintenance(*store_);
  }
  return store_;
}

bool LocalProvider::remove_if_abandoned(const records::SandboxRecord& sandbox) {
  const bool removed = store::discard_if_abandoned(store(), sandbox);
  if (removed) start_maintenance(store());
  return removed;
}

}  // namespace sandfork::local_provider

sandfork::Provider sandfork::local(const LocalOptions& options) {
  return Provider(std::make_shared<local_provider::LocalProvider>(resolve_home(options.home)));
}
