#include "remote/core/fleet.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/log.hpp"
#include "base/sys/process.hpp"
#include "remote/core/warden.hpp"

namespace sandfork::remote {
namespace {

using namespace std::chrono_literals;

/// By then a request to create, whose answer we never got, has had whatever effect it will.
constexpr auto kLongestCreation = 15min;

}  // namespace

Fleet::Fleet(const Declaration& declaration, const Env& variables, std::string home)
    : declaration_(&declaration),
      variables_(declaration.name, declaration.variables, variables),
      home_(std::move(home)) {
  log_to_store(home_);
}

std::string Fleet::ledger() const {
  return ledger_path(home_, declaration_->name, variables_.address_digest());
}

std::string Fleet::owner() const {
  utsname names{};
  ::uname(&names);
  const std::string path = std::filesystem::weakly_canonical(ledger());
  return digits_of(Sha256().add_field(names.nodename).add_field(path).finish()).substr(0, 16);
}

Service& Fleet::service() {
  const std::scoped_lock lock(mutex_);
  if (!service_) {
    variables_.require_complete();
    service_ = declaration_->connect(variables_);
  }
  return *service_;
}

const Table<SandboxEntry>& Fleet::sandboxes() {
  const std::scoped_lock lock(mutex_);
  return sandboxes_ ? *sandboxes_ : sandboxes_.emplace(ledger(), declaration_->is_billed);
}

const Table<SnapshotEntry>& Fleet::snapshots() {
  const std::scoped_lock lock(mutex_);
  return snapshots_ ? *snapshots_ : snapshots_.emplace(ledger(), declaration_->is_billed);
}

void Fleet::watch(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  if (warden_owner_ != ::getpid() || is_ready(warden_.fd(), POLLRDHUP)) {
    warden_ = start_warden(Appoint{declaration_->name, variables_.values(), home_, ::getpid()});
    warden_owner_ = ::getpid();
  }
  warden_.send(Watch{id});
}

void Fleet::destroy(const std::string& id) {
  service();  // Without a key, nothing is to change.
  const auto lock = sandboxes().lock(id);
  const auto entry = lock ? sandboxes().find(id) : std::nullopt;
  if (!entry) return;
  ScopeGuard try_later([&] { watch(id); });
  if (try_to_destroy(*entry)) try_later.dismiss();
}

bool Fleet::try_to_destroy(SandboxEntry entry) {
  const records::SandboxRecord& record = entry.record;
  close_ports(entry);
  entry.stage = SandboxEntry::Stage::doomed;
  entry.record.name.clear();
  best_effort([&] { sandboxes().write(entry); });  // A full disk must not keep it running.

  const std::vector<std::string> found = entry.native.empty()
                                             ? service().find_tagged(record.id, record.created)
                                             : std::vector{entry.native};
  for (const std::string& native : found) service().destroy(native);
  if (found.empty() && std::chrono::system_clock::now() < record.created + kLongestCreation)
    return false;
  sandboxes().remove(entry);
  if (!record.from.empty()) best_effort([&] { drop_snapshot(record.from); });
  return true;
}

bool Fleet::is_due(const SandboxEntry& entry) {
  const records::SandboxRecord& record = entry.record;
  const Timeout& ttl = record.settings.limits.ttl;
  if (entry.stage == SandboxEntry::Stage::doomed) return true;
  if (ttl && std::chrono::system_clock::now() >= record.created + *ttl) return true;
  return record.owner && !is_running(*record.owner);
}

void Fleet::close_ports(SandboxEntry& entry) {
  while (!entry.ports.empty()) close_port(entry, entry.ports.back().port);
}

void Fleet::close_port(SandboxEntry& entry, std::uint16_t port) {
  const auto found = std::ranges::find(entry.ports, port, &PortEntry::port);
  if (found == entry.ports.end()) return;
  const Fd process = found->forwarder ? open_process(*found->forwarder) : Fd();
  entry.ports.erase(found);
  if (!process) return;
  signal_process(process, SIGKILL);
  wait_for(process.get(), POLLIN, {deadline_after(5s)});
}

bool Fleet::delete_snapshot(const std::string& id_or_name) {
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

bool Fleet::drop_snapshot(const std::string& id) {
  const auto lock = snapshots().lock(id);
  const auto entry = lock ? snapshots().find(id) : std::nullopt;
  const auto needs_it = [&](const SandboxEntry& sandbox) { return sandbox.record.from == id; };
  if (!entry || !entry->is_deleted || std::ranges::any_of(sandboxes().all(), needs_it))
    return false;
  if (!entry->native.empty()) service().delete_snapshot(entry->native);
  snapshots().remove(*entry);
  return true;
}

Error Fleet::lost_error(const std::string& id) const {
  return {ErrorCode::not_found, declaration_->name + " no longer has the sandbox " + id +
                                    "; it was destroyed there, or is another account's"};
}

}  // namespace sandfork::remote
