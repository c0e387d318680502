#include "remote/core/remote_provider.hpp"

#include <unistd.h>

#include <algorithm>

#include "api/home.hpp"
#include "api/records/conversions.hpp"
#include "base/errors.hpp"
#include "base/net/certificates.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "remote/core/remote_sandbox.hpp"

namespace sandfork::remote {
namespace {

using Stage = SandboxEntry::Stage;

constexpr const char* kDefaultImage = "default";

bool is_in_use(const SandboxEntry& entry) {
  return entry.stage != Stage::creating && !Fleet::is_due(entry);
}

enum class Fate { live, due, lost, in_doubt };

Fate fate_of(const SandboxEntry& entry, Fleet& fleet) {
  const bool is_due = Fleet::is_due(entry);
  const bool is_our_account = entry.account == fleet.variables().account_digest();
  if (is_due && is_our_account) return Fate::due;
  if (!is_due && !is_in_use(entry)) return Fate::live;
  if (!entry.native.empty() && fleet.service().state(entry.native) != State::gone)
    return is_due ? Fate::due : Fate::live;
  // Another account is told the same of a sandbox that runs.
  return is_our_account ? Fate::lost : Fate::in_doubt;
}

/// A service may say "not found" without saying of what.
std::string create_naming_image(Service& service, const Order& order) {
  try {
    return service.create(order);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found || order.image.empty()) throw;
    fail(ErrorCode::not_found, "cannot use the image " + quote(order.image) + ": " + error.what());
  }
}

}  // namespace

RemoteProvider::RemoteProvider(const Declaration& declaration, const ProviderOptions& options)
    : fleet_(std::make_shared<Fleet>(declaration, options.variables, resolve_home(options.home))) {}

std::vector<Diagnosis> RemoteProvider::diagnose() {
  try {
    fleet_->service().list();
    return {{name(), Diagnosis::Verdict::ok, "it answers"}};
  } catch (const Error& error) {
    return {{name(), Diagnosis::Verdict::failed, error.what(), "see docs/guides/providers.md"}};
  }
}

RemoteProvider::Origin RemoteProvider::find_image(const CreateOptions& options,
                                                  const WaitContext&) {
  const std::string image = options.image.value_or(kDefaultImage);
  return {{.image = image, .network = {NetworkMode::allow_all}},
          image == kDefaultImage ? "" : image};
}

RemoteProvider::Origin RemoteProvider::find_origin(const CreateOptions& options,
                                                   const WaitContext& wait_context) {
  if (!options.from) return find_image(options, wait_context);
  const std::string& wanted = options.from->id_or_name;
  const auto snapshot = find_entry(wanted);
  if (!snapshot) fail(ErrorCode::not_found, "there is no snapshot " + quote(wanted));
  return {snapshot->record.settings, "", snapshot->native, snapshot->record.id};
}

void RemoteProvider::free_name(const std::string& name) const {
  const auto holder = name.empty() ? std::nullopt : fleet_->sandboxes().find(name);
  if (!holder) return;
  const Fate fate = fate_of(*holder, *fleet_);
  if (fate == Fate::due || fate == Fate::lost) fleet_->destroy(holder->record.id);
}

std::unique_ptr<SandboxDriver> RemoteProvider::create(const CreateOptions& options) {
  const WaitContext wait_context{deadline_after(options.timeout), options.stop};
  const Service& service = fleet_->service();
  const std::string certificates = options.trust_host_ca ? host_certificates() : "";
  free_name(options.name);
  const Origin origin = find_origin(options, wait_context);
  // It is ours until it is ready, even if it is to be detached.
  SandboxEntry entry{{.id = new_id(name(), "sb"),
                      .name = options.name,
                      .created = std::chrono::system_clock::now(),
                      .from = origin.from,
                      .settings = records::overridden(origin.settings, options),
                      .labels = options.labels,
                      .durable = options.durable,
                      .owner = identify(::getpid())}};
  entry.account = fleet_->variables().account_digest();
  const std::string id = entry.record.id;
  Order order = order_for(entry.record);
  order.owner = fleet_->owner();
  order.image = origin.image;
  order.snapshot = origin.snapshot;
  service.require_enforceable(order.network);
  service.require_possible(order);

  const Lock lock = fleet_->sandboxes().add(entry);
  ScopeGuard forget([&] { fleet_->sandboxes().remove(entry); });
  fleet_->watch(id);
  if (!origin.from.empty() && !find_entry(origin.from))
    fail(ErrorCode::not_found, "the snapshot " + origin.from + " has been deleted");
  wait_context.require();
  forget.dismiss();

  try {
    make(entry, order, certificates, wait_context);
    if (options.detached) entry.record.owner.reset();
    entry.stage = Stage::running;
    fleet_->sandboxes().write(entry);
  } catch (const std::exception& error) {
    // Anything but a plain refusal may have left a sandbox, under our tag.
    const auto* refused = dynamic_cast<const Error*>(&error);
    const bool made_nothing = entry.native.empty() && refused != nullptr &&
                              refused->code() != ErrorCode::unavailable &&
                              refused->code() != ErrorCode::internal;
    ScopeGuard try_later([&] { fleet_->watch(id); });
    best_effort([&] {
      if (made_nothing) fleet_->sandboxes().remove(entry);
      if (made_nothing || fleet_->try_to_destroy(entry)) try_later.dismiss();
    });
    throw;
  }
  return std::make_unique<RemoteSandboxDriver>(fleet_, std::move(entry));
}

void RemoteProvider::make(SandboxEntry& entry, const Order& order, const std::string& certificates,
                          const WaitContext& wait_context) const {
  Service& service = fleet_->service();
  // Without the caller's patience: only the answer says for certain what there is to destroy.
  entry.native = create_naming_image(service, order);
  fleet_->sandboxes().write(entry);
  wait_context.require();
  service.finish_creation(entry.native, order, wait_context);

  records::Settings& settings = entry.record.settings;
  const GuestLine line(fleet_, entry);
  settings.user = line.explaining_hangup([&] {
    Channel guest = line.ask(guest::Prepare{settings.cwd, settings.user, certificates});
    return guest.expect<guest::Prepared>(wait_context).user;
  });
  if (!is_utf8(settings.user)) wire::fail_malformed();
}

std::unique_ptr<SandboxDriver> RemoteProvider::connect(const std::string& id) {
  auto entry = fleet_->sandboxes().find(id);
  if (entry && entry->stage == Stage::creating) {
    const auto until_created = fleet_->sandboxes().lock(entry->record.id);
    entry = fleet_->sandboxes().find(id);
  }
  if (!entry || !is_in_use(*entry)) fail(ErrorCode::not_found, "there is no sandbox " + quote(id));
  return std::make_unique<RemoteSandboxDriver>(fleet_, std::move(*entry));
}

std::vector<SandboxInfo> RemoteProvider::list() {
  std::vector<SandboxEntry> entries = fleet_->sandboxes().all();
  std::erase_if(entries, std::not_fn(is_in_use));
  std::map<std::string, State> states;
  for (const Listed& listed : entries.empty() ? std::vector<Listed>() : fleet_->service().list())
    states[listed.native] = listed.state;

  std::vector<SandboxInfo> infos;
  for (const SandboxEntry& entry : entries) {
    // A service's list may lag.
    const State state = states.contains(entry.native) ? states[entry.native]
                                                      : fleet_->service().state(entry.native);
    if (state == State::gone && !fleet_->sandboxes().find(entry.record.id)) continue;
    const bool runs =
        entry.stage == Stage::running && state != State::stopped && state != State::gone;
    infos.push_back(
        records::to_info(entry.record, runs ? SandboxStatus::running : SandboxStatus::stopped));
    // The entry stays until `rm` or `gc`, since another account's key gets the same answer.
    if (state == State::gone) infos.back().damage = fleet_->lost_error(entry.record.id).what();
  }
  return infos;
}

bool RemoteProvider::destroy(const std::string& id) {
  const auto entry = fleet_->sandboxes().find(id);
  if (entry) fleet_->destroy(entry->record.id);
  return entry.has_value();
}

std::optional<SnapshotEntry> RemoteProvider::find_entry(const std::string& snapshot) const {
  auto entry = fleet_->snapshots().find(snapshot);
  if (entry && entry->native.empty()) {
    const auto until_taken = fleet_->snapshots().lock(entry->record.id);
    entry = fleet_->snapshots().find(entry->record.id);
    // Its taker has crashed.
    if (entry && entry->native.empty()) {
      fleet_->snapshots().remove(*entry);
      return std::nullopt;
    }
  }
  return entry && !entry->is_deleted ? entry : std::nullopt;
}

std::vector<Snapshot> RemoteProvider::list_snapshots() {
  std::vector<Snapshot> snapshots;
  for (const SnapshotEntry& entry : fleet_->snapshots().all()) {
    if (!entry.is_deleted && !entry.record.owner)
      snapshots.push_back(records::to_snapshot(entry.record));
  }
  return snapshots;
}

std::optional<Snapshot> RemoteProvider::find_snapshot(const std::string& id) {
  const auto entry = find_entry(id);
  return entry ? std::optional(records::to_snapshot(entry->record)) : std::nullopt;
}

NetworkPolicy RemoteProvider::snapshot_policy(const std::string& id) {
  return find_origin({.from = id}, {}).settings.network;
}

std::optional<Finding> RemoteProvider::collect(const SandboxEntry& entry,
                                               const TaskOptions& options) const {
  const std::string& id = entry.record.id;
  const Fate fate = fate_of(entry, *fleet_);
  if (fate == Fate::in_doubt && options.on_progress) {
    options.on_progress(
        {Progress::Kind::notice, id + " was made with another key, and this one does not find "
                                      "it; `sandfork rm` forgets it"});
  }
  if (fate != Fate::due && fate != Fate::lost) return std::nullopt;
  fleet_->destroy(id);
  if (fleet_->sandboxes().find(id)) return std::nullopt;
  if (fate == Fate::due) return Finding{id, "a sandbox that should have ended"};
  return Finding{id, "the entry of a sandbox that " + name() + " no longer has"};
}

std::vector<Finding> RemoteProvider::collect_garbage(const TaskOptions& options) {
  std::vector<Finding> removed;
  std::exception_ptr failure;
  // One that the service refuses must not keep the others running.
  const auto attend = [&](const std::function<void()>& action) {
    WaitContext{.stop = options.stop}.require();
    try {
      action();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::authentication) throw;
      if (!failure) failure = std::current_exception();
    }
  };
  for (const SandboxEntry& entry : fleet_->sandboxes().all()) {
    attend([&] {
      if (const auto finding = collect(entry, options)) removed.push_back(*finding);
    });
  }
  for (const SnapshotEntry& entry : fleet_->snapshots().all()) {
    const std::string& id = entry.record.id;
    const bool is_abandoned = entry.record.owner && !is_running(*entry.record.owner);
    attend([&] {
      if ((is_abandoned && fleet_->delete_snapshot(id)) ||
          (entry.is_deleted && fleet_->drop_snapshot(id)))
        removed.push_back({id, "a snapshot that is no longer used"});
    });
  }
  if (failure) std::rethrow_exception(failure);
  return removed;
}

}  // namespace sandfork::remote
