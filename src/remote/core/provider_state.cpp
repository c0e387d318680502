#include "remote/core/provider_state.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/log.hpp"
#include "base/sys/process.hpp"
#include "remote/core/reaper.hpp"

namespace sandfork::remote {
namespace {

using namespace std::chrono_literals;

/// After this long, an unanswered request to create has had whatever effect it will have.
constexpr auto kLongestCreation = 15min;

}  // namespace

ProviderState::ProviderState(const Declaration& declaration, const Env& variables, std::string home)
    : declaration_(&declaration),
      variables_(declaration.name, declaration.variables, variables),
      home_(std::move(home)) {
  log_to_store(home_);
}

std::string ProviderState::state_folder() const {
  return state_folder_path(home_, declaration_->name, variables_.address_digest());
}

std::string ProviderState::owner() const {
  utsname names{};
  ::uname(&names);
  const std::string path = std::filesystem::weakly_canonical(state_folder());
  return digits_of(Sha256().add_field(names.nodename).add_field(path).finish()).substr(0, 16);
}

Service& ProviderState::service() {
  const std::scoped_lock lock(mutex_);
  if (!service_) {
    variables_.require_complete();
    service_ = declaration_->connect(variables_);
  }
  return *service_;
}

const EntryTable<SandboxEntry>& ProviderState::sandboxes() {
  const std::scoped_lock lock(mutex_);
  return sandboxes_ ? *sandboxes_ : sandboxes_.emplace(state_folder(), declaration_->is_billed);
}

const EntryTable<SnapshotEntry>& ProviderState::snapshots() {
  const std::scoped_lock lock(mutex_);
  return snapshots_ ? *snapshots_ : snapshots_.emplace(state_folder(), declaration_->is_billed);
}

void ProviderState::watch(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  if (reaper_owner_ != ::getpid() || is_ready(reaper_.fd(), POLLRDHUP)) {
    reaper_ = start_helper();
    reaper_.send(StartReaper{declaration_->name, variables_.values(), home_, ::getpid()});
    reaper_owner_ = ::getpid();
  }
  reaper_.send(WatchSandbox{id});
}

void ProviderState::destroy(const std::string& id) {
  service();  // Without a key, nothing is to change.
  const auto lock = sandboxes().lock(id);
  const auto entry = lock ? sandboxes().find(id) : std::nullopt;
  if (!entry) return;
  ScopeGuard try_later([&] { watch(id); });
  if (try_to_destroy(*entry)) try_later.dismiss();
}

bool ProviderState::try_to_destroy(SandboxEntry entry) {
  const records::SandboxRecord& record = entry.record;
  close_ports(entry);
  entry.stage = SandboxEntry::Stage::destroying;
  entry.record.name.clear();
  best_effort([&] { sandboxes().write(entry); });  // A full disk must not keep it running.

  const std::vector<std::string> found = entry.remote_id.empty()
                                             ? service().find_tagged(record.id, record.created)
                                             : std::vector{entry.remote_id};
  for (const std::string& remote_id : found) service().destroy(remote_id);
  if (found.empty() && std::chrono::system_clock::now() < record.created + kLongestCreation)
    return false;
  sandboxes().remove(entry);
  if (!record.from.empty()) best_effort([&] { drop_snapshot(record.from); });
  return true;
}

bool ProviderState::is_due(const SandboxEntry& entry) {
  const records::SandboxRecord& record = entry.record;
  const Timeout& ttl = record.settings.limits.ttl;
  if (entry.stage == SandboxEntry::Stage::destroying) return true;
  if (ttl && std::chrono::system_clock::now() >= record.created + *ttl) return true;
  return record.owner && !is_running(*record.owner);
}

void ProviderState::close_ports(SandboxEntry& entry) {
  while (!entry.ports.empty()) close_port(entry, entry.ports.back().port);
}

void ProviderState::close_port(SandboxEntry& entry, std::uint16_t port) {
  const auto found = std::ranges::find(entry.ports, port, &PortEntry::port);
  if (found == entry.ports.end()) return;
  const Fd process = found->forwarder ? open_process(*found->forwarder) : Fd();
  entry.ports.erase(found);
  if (!process) return;
  signal_process(process, SIGKILL);
  wait_for(process.get(), POLLIN, {deadline_after(5s)});
}

bool ProviderState::delete_snapshot(const std::string& id_or_name) {
  auto entry = snapshots().find(id_or_name);
  if (!entry || entry->is_deleted) return false;
  service();
  if (const auto lock = snapshots().lock(entry->record.id)) {
    entry->is_deleted = true;
    entry->record.name.clear();
    snapshots().write(*entry);
  }
  drop_snapshot(entry->record.id);
  return true;
}

bool ProviderState::drop_snapshot(const std::string& id) {
  const auto lock = snapshots().lock(id);
  const auto entry = lock ? snapshots().find(id) : std::nullopt;
  const auto needs_it = [&](const SandboxEntry& sandbox) { return sandbox.record.from == id; };
  if (!entry || !entry->is_deleted || std::ranges::any_of(sandboxes().all(), needs_it))
    return false;
  if (!entry->remote_id.empty()) service().delete_snapshot(entry->remote_id);
  snapshots().remove(*entry);
  return true;
}

Error ProviderState::lost_error(const std::string& id) const {
  return {ErrorCode::not_found, declaration_->name + " no longer has the sandbox " + id +
                                    "; it was destroyed there, or is another account's"};
}

}  // namespace sandfork::remote
