#include "remote/core/remote_provider.hpp"

#include <unistd.h>

#include "api/home.hpp"
#include "api/records/records.hpp"
#include "base/errors.hpp"
#include "base/net/certificates.hpp"
#include "base/text/strings.hpp"
#include "remote/core/remote_sandbox.hpp"

namespace sandfork::remote {
namespace {

using Stage = SandboxEntry::Stage;

constexpr const char* kDefaultImage = "default";

bool is_in_use(const SandboxEntry& entry) {
  return entry.stage != Stage::creating && !ProviderState::is_due(entry);
}

enum class Condition { live, due, lost, in_doubt };

Condition condition_of(const SandboxEntry& entry, ProviderState& provider_state) {
  const bool is_due = ProviderState::is_due(entry);
  const bool is_our_account = entry.account == provider_state.variables().account_digest();
  if (is_due && is_our_account) return Condition::due;
  if (!is_due && !is_in_use(entry)) return Condition::live;
  if (!entry.remote_id.empty() && provider_state.service().state(entry.remote_id) != State::gone)
    return is_due ? Condition::due : Condition::live;
  // The service also says "gone" of a running sandbox that belongs to another account.
  return is_our_account ? Condition::lost : Condition::in_doubt;
}

/// A service may say "not found" without saying of what.
std::string create_naming_image(Service& service, const SandboxSpec& spec) {
  try {
    return service.create(spec);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found || spec.image.empty()) throw;
    fail(ErrorCode::not_found, "cannot use the image " + quote(spec.image) + ": " + error.what());
  }
}

}  // namespace

RemoteProvider::RemoteProvider(const Declaration& declaration, const ProviderOptions& options)
    : state_(std::make_shared<ProviderState>(declaration, options.variables,
                                             resolve_home(options.home))) {}

std::vector<Diagnosis> RemoteProvider::diagnose() {
  try {
    state_->service().list();
    return {{name(), Diagnosis::Verdict::ok, "it answers"}};
  } catch (const Error& error) {
    return {{name(), Diagnosis::Verdict::failed, error.what(), "see docs/guides/providers.md"}};
  }
}

RemoteProvider::SandboxSource RemoteProvider::find_image(const CreateOptions& options,
                                                         const WaitContext&) {
  const std::string image = options.image.value_or(kDefaultImage);
  return {{.image = image, .network = {NetworkMode::allow_all}},
          image == kDefaultImage ? "" : image};
}

RemoteProvider::SandboxSource RemoteProvider::find_source(const CreateOptions& options,
                                                          const WaitContext& wait) {
  if (!options.from) return find_image(options, wait);
  const std::string& wanted = options.from->id_or_name;
  const auto snapshot = find_entry(wanted);
  if (!snapshot) fail(ErrorCode::not_found, "there is no snapshot " + quote(wanted));
  return {snapshot->record.settings, "", snapshot->remote_id, snapshot->record.id};
}

void RemoteProvider::free_name(const std::string& name) const {
  const auto holder = name.empty() ? std::nullopt : state_->sandboxes().find(name);
  if (!holder) return;
  const Condition condition = condition_of(*holder, *state_);
  if (condition == Condition::due || condition == Condition::lost)
    state_->destroy(holder->record.id);
}

std::unique_ptr<SandboxDriver> RemoteProvider::create(const CreateOptions& options) {
  const WaitContext wait{deadline_after(options.timeout), options.stop};
  const Service& service = state_->service();
  const std::string certificates = options.trust_host_ca ? host_certificates() : "";
  free_name(options.name);
  const SandboxSource source = find_source(options, wait);
  // This process owns the sandbox until it is ready, even if it is to be detached.
  SandboxEntry entry{
      records::new_sandbox_record(new_id(name(), "sb"), source.from, source.settings, options)};
  entry.record.owner = identify(::getpid());
  entry.account = state_->variables().account_digest();
  const std::string id = entry.record.id;
  SandboxSpec spec = spec_for(entry.record);
  spec.owner = state_->owner();
  spec.image = source.image;
  spec.snapshot = source.snapshot;
  service.require_enforceable(spec.network);
  service.require_possible(spec);

  const Lock lock = state_->sandboxes().add(entry);
  ScopeGuard forget([&] { state_->sandboxes().remove(entry); });
  state_->watch(id);
  if (!source.from.empty() && !find_entry(source.from))
    fail(ErrorCode::not_found, "the snapshot " + source.from + " has been deleted");
  wait.require();
  forget.dismiss();

  try {
    create_at_service(entry, spec, certificates, wait);
    if (options.detached) entry.record.owner.reset();
    entry.stage = Stage::running;
    state_->sandboxes().write(entry);
  } catch (const std::exception& error) {
    // Anything but a plain refusal may have left a sandbox, under our tag.
    const auto* refused = dynamic_cast<const Error*>(&error);
    const bool made_nothing = entry.remote_id.empty() && refused != nullptr &&
                              refused->code() != ErrorCode::unavailable &&
                              refused->code() != ErrorCode::internal;
    ScopeGuard try_later([&] { state_->watch(id); });
    best_effort([&] {
      if (made_nothing) state_->sandboxes().remove(entry);
      if (made_nothing || state_->try_to_destroy(entry)) try_later.dismiss();
    });
    throw;
  }
  return std::make_unique<RemoteSandboxDriver>(state_, std::move(entry));
}

void RemoteProvider::create_at_service(SandboxEntry& entry, const SandboxSpec& spec,
                                       const std::string& certificates,
                                       const WaitContext& wait) const {
  Service& service = state_->service();
  // This call cannot be cancelled, because only its reply says for certain what to destroy.
  entry.remote_id = create_naming_image(service, spec);
  state_->sandboxes().write(entry);
  wait.require();
  service.finish_creation(entry.remote_id, spec, wait);

  records::Settings& settings = entry.record.settings;
  const GuestConnection connection(state_, entry);
  settings.user = connection.explaining_hangup([&] {
    Channel guest = connection.ask(guest::PrepareGuest{settings.cwd, settings.user, certificates});
    return guest.expect<guest::Prepared>(wait).user;
  });
  if (!is_utf8(settings.user)) wire::fail_malformed();
}

std::unique_ptr<SandboxDriver> RemoteProvider::connect(const std::string& id) {
  auto entry = state_->sandboxes().find(id);
  if (entry && entry->stage == Stage::creating) {
    const auto until_created = state_->sandboxes().lock(entry->record.id);
    entry = state_->sandboxes().find(id);
  }
  if (!entry || !is_in_use(*entry)) fail(ErrorCode::not_found, "there is no sandbox " + quote(id));
  return std::make_unique<RemoteSandboxDriver>(state_, std::move(*entry));
}

std::vector<SandboxInfo> RemoteProvider::list() {
  std::vector<SandboxEntry> entries = state_->sandboxes().all();
  std::erase_if(entries, std::not_fn(is_in_use));
  std::map<std::string, State> states;
  for (const ServiceSandbox& listed :
       entries.empty() ? std::vector<ServiceSandbox>() : state_->service().list())
    states[listed.remote_id] = listed.state;

  std::vector<SandboxInfo> infos;
  for (const SandboxEntry& entry : entries) {
    // A service's list may lag, so ask about a sandbox that it lacks.
    const State state = states.contains(entry.remote_id) ? states[entry.remote_id]
                                                         : state_->service().state(entry.remote_id);
    if (state == State::gone && !state_->sandboxes().find(entry.record.id)) continue;
    const bool runs =
        entry.stage == Stage::running && state != State::stopped && state != State::gone;
    infos.push_back(
        records::to_info(entry.record, runs ? SandboxStatus::running : SandboxStatus::stopped));
    // The entry stays until `rm` or `gc`, since another account's key gets the same answer.
    if (state == State::gone) infos.back().damage = state_->lost_error(entry.record.id).what();
  }
  return infos;
}

bool RemoteProvider::destroy(const std::string& id) {
  const auto entry = state_->sandboxes().find(id);
  if (entry) state_->destroy(entry->record.id);
  return entry.has_value();
}

std::optional<SnapshotEntry> RemoteProvider::find_entry(const std::string& snapshot) const {
  auto entry = state_->snapshots().find(snapshot);
  if (entry && entry->remote_id.empty()) {
    const auto until_taken = state_->snapshots().lock(entry->record.id);
    entry = state_->snapshots().find(entry->record.id);
    // The process that was taking the snapshot has crashed.
    if (entry && entry->remote_id.empty()) {
      state_->snapshots().remove(*entry);
      return std::nullopt;
    }
  }
  return entry && !entry->is_deleted ? entry : std::nullopt;
}

std::vector<Snapshot> RemoteProvider::list_snapshots() {
  std::vector<Snapshot> snapshots;
  for (const SnapshotEntry& entry : state_->snapshots().all()) {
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
  return find_source({.from = id}, {}).settings.network;
}

std::optional<Finding> RemoteProvider::collect(const SandboxEntry& entry,
                                               const TaskOptions& options) const {
  const std::string& id = entry.record.id;
  const Condition condition = condition_of(entry, *state_);
  if (condition == Condition::in_doubt && options.on_progress) {
    options.on_progress(
        {Progress::Kind::notice, id + " was made with another key, and this one does not find "
                                      "it; `sandfork rm` forgets it"});
  }
  if (condition != Condition::due && condition != Condition::lost) return std::nullopt;
  state_->destroy(id);
  if (state_->sandboxes().find(id)) return std::nullopt;
  if (condition == Condition::due) return Finding{id, "a sandbox that should have ended"};
  return Finding{id, "the entry of a sandbox that " + name() + " no longer has"};
}

std::vector<Finding> RemoteProvider::collect_garbage(const TaskOptions& options) {
  std::vector<Finding> removed;
  std::exception_ptr failure;
  // A sandbox that cannot be destroyed must not keep the others running.
  const auto attempt = [&](const std::function<void()>& action) {
    WaitContext{.stop = options.stop}.require();
    try {
      action();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::authentication) throw;
      if (!failure) failure = std::current_exception();
    }
  };
  for (const SandboxEntry& entry : state_->sandboxes().all()) {
    attempt([&] {
      if (const auto finding = collect(entry, options)) removed.push_back(*finding);
    });
  }
  for (const SnapshotEntry& entry : state_->snapshots().all()) {
    const std::string& id = entry.record.id;
    const bool is_abandoned = entry.record.owner && !is_running(*entry.record.owner);
    attempt([&] {
      if ((is_abandoned && state_->delete_snapshot(id)) ||
          (entry.is_deleted && state_->drop_snapshot(id)))
        removed.push_back({id, "a snapshot that is no longer used"});
    });
  }
  if (failure) std::rethrow_exception(failure);
  return removed;
}

}  // namespace sandfork::remote
