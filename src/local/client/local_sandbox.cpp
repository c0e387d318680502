#include "local/client/local_sandbox.hpp"

#include <unistd.h>

#include "api/records/conversions.hpp"
#include "base/errors.hpp"
#include "base/sys/lock.hpp"
#include "local/client/helper_process.hpp"
#include "local/client/local_network.hpp"
#include "local/client/local_process.hpp"
#include "local/client/local_snapshots.hpp"
#include "local/common/network/host_side.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/durability.hpp"
#include "local/keeper/network_protocol.hpp"
#include "local/keeper/protocol.hpp"

namespace sandfork::local_provider {
namespace {

template <wire::Message Answer = Done, wire::Message M>
Answer order(const KeeperClient& keeper, const M& request, std::initializer_list<int> fds = {}) {
  Answer answer;
  keeper.manage([&](Channel& channel) {
    channel.send(request, fds);
    answer = channel.expect<Answer>();
  });
  return answer;
}

/// For a request that may start a relay.
template <wire::Message M>
void order_with_envelope(const KeeperClient& keeper, const std::vector<Secret>& secrets,
                         M request) {
  Fd envelope;
  try {
    envelope = network::seal(network::read_host_side(secrets));
  } catch (const Error& error) {
    request.lack = Failure::of(error);
  }
  envelope ? order(keeper, request, {envelope.get()}) : order(keeper, request);
}

Snapshot take_snapshot(const KeeperClient& keeper, const keeper::TakeSnapshot& request) {
  const std::string record = order<keeper::SnapshotTaken>(keeper, request).record;
  return to_snapshot(keeper.store(),
                     records::from_text<records::SnapshotRecord>(record, "the new snapshot"));
}

/// Without starting a keeper, so that it works on a full disk, and on a damaged sandbox.
bool destroy_if_unkept(const KeeperClient& keeper) {
  const auto lock = Lock::try_acquire(keeper.store().fd(), store::Sandboxes::path_of(keeper.id()));
  if (!lock) return false;
  store::Sandboxes(keeper.store()).remove(keeper.id());
  start_tidying(keeper.store());
  return true;
}

}  // namespace

LocalSandboxDriver::LocalSandboxDriver(std::shared_ptr<const store::Store> store,
                                       records::SandboxRecord record)
    : record_(std::move(record)), keeper_(std::move(store), record_.id), files_(keeper_) {}

SandboxInfo LocalSandboxDriver::info() {
  SandboxInfo info = records::to_info(record_, keeper_.status());
  // Any client may have changed these. A damaged record must not keep the rest from being told.
  best_effort([&] {
    records::Settings now = store::Sandboxes(keeper_.store()).get(record_.id).settings;
    info.network = std::move(now.network);
    info.host_ports = std::move(now.host_ports);
  });
  info.damage = store::sandbox_damage(keeper_.store(), record_.id);
  return info;
}

Exit LocalSandboxDriver::run(const Command& command, const RunOptions& options) {
  return LocalProcess(keeper_, keeper_.connect(), command, exec::start_options_for(options))
      .run_to_end(options);
}

std::unique_ptr<ProcessDriver> LocalSandboxDriver::start_process(const Command& command,
                                                                 const StartOptions& options) {
  return std::make_unique<LocalProcess>(keeper_, keeper_.connect(), command, options);
}

std::unique_ptr<ProcessDriver> LocalSandboxDriver::attach_process(const std::string& id) {
  return std::make_unique<LocalProcess>(keeper_, id);
}

std::vector<ProcessInfo> LocalSandboxDriver::list_processes() {
  return exec::list_processes(keeper_);
}

Snapshot LocalSandboxDriver::snapshot(const SnapshotOptions& options) {
  return take_snapshot(keeper_, {options.name, options.sync});
}

Snapshot LocalSandboxDriver::temporary_snapshot() {
  return take_snapshot(keeper_, {.owner = ::getpid()});
}

void LocalSandboxDriver::undo_temporary_snapshot() { order(keeper_, keeper::UndoSnapshot{}); }

std::optional<std::vector<Change>> LocalSandboxDriver::diff(const DiffOptions& options) {
  return local_provider::diff(keeper_, options);
}

void LocalSandboxDriver::rollback(const std::string& snapshot) {
  order(keeper_, keeper::RollBack{open_snapshot(keeper_.store(), snapshot).layer});
}

Usage LocalSandboxDriver::usage() {
  auto [cpu_time, memory, pids, disk, memory_kills, enforcement] =
      order<keeper::Used>(keeper_, keeper::AskUsage{});
  return {
      std::chrono::nanoseconds(cpu_time), memory, pids, disk, memory_kills, std::move(enforcement)};
}

void LocalSandboxDriver::pause() { order(keeper_, keeper::Pause{}); }
void LocalSandboxDriver::resume() { order(keeper_, keeper::Resume{}); }
void LocalSandboxDriver::stop() { order(keeper_, keeper::Stop{}); }
void LocalSandboxDriver::destroy() { destroy_sandbox(keeper_); }

void LocalSandboxDriver::start() {
  // A session's handle calls this before each use, and a running sandbox needs no envelope.
  if (keeper_.status() == SandboxStatus::running) {
    try {
      order(keeper_, keeper::Start{Failure{ErrorCode::unavailable}});
      return;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unavailable) throw;
    }
  }
  order_with_envelope(keeper_, record_.settings.secrets, keeper::Start{});
}

void LocalSandboxDriver::set_network_policy(const NetworkPolicy& policy) {
  order_with_envelope(keeper_, record_.settings.secrets, keeper::SetPolicy{.policy = {policy}});
}

void LocalSandboxDriver::add_denies(const std::vector<std::string>& entries) {
  try {
    // The keeper adds them, so that no other client's change is undone.
    order_with_envelope(keeper_, record_.settings.secrets, keeper::AddDenies{.entries = entries});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    SandboxDriver::add_denies(entries);  // The keeper is older than we are.
  }
}

void LocalSandboxDriver::add_host_port(const HostPort& port) {
  order(keeper_, keeper::SetHostPort{port.inside, port.host});
}

void LocalSandboxDriver::remove_host_port(std::uint16_t inside) {
  order(keeper_, keeper::SetHostPort{inside});
}

void LocalSandboxDriver::add_host_env(const Env& host_env) {
  // A keeper has its own copy of the record.
  const auto unkept = Lock::try_acquire(keeper_.store().fd(), store::Sandboxes::path_of(id()));
  if (!unkept) return;
  const store::Sandboxes sandboxes(keeper_.store());
  records::SandboxRecord record = sandboxes.get(id());
  record.settings.host_env.insert(host_env.begin(), host_env.end());
  sandboxes.rewrite(record);
}

void LocalSandboxDriver::set_expiry(const Expiry& expiry) {
  const auto time = std::chrono::floor<std::chrono::milliseconds>(expiry.time.time_since_epoch());
  order(keeper_, keeper::SetExpiry{time.count(), expiry.action});
}

NetworkStatus LocalSandboxDriver::network_status() {
  return local_provider::network_status(keeper_);
}

std::unique_ptr<ObservationDriver> LocalSandboxDriver::observe(OnBrokeredRequest on_request) {
  return local_provider::observe(keeper_, std::move(on_request));
}

std::unique_ptr<LoanDriver> LocalSandboxDriver::lend(const std::vector<Route>& routes) {
  return local_provider::lend(keeper_, routes);
}

ExposedPort LocalSandboxDriver::expose_with(std::uint16_t port, const ExposeOptions& options) {
  return local_provider::expose(keeper_, port, options);
}

void LocalSandboxDriver::close_port(std::uint16_t port) { order(keeper_, keeper::ClosePort{port}); }

void destroy_sandbox(const KeeperClient& keeper) {
  try {
    if (!destroy_if_unkept(keeper)) order(keeper, keeper::Destroy{});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
  }
}

}  // namespace sandfork::local_provider
