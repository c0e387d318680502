#include "providers/local/local_sandbox.hpp"

#include "base/errors.hpp"
#include "base/lock.hpp"
#include "providers/local/helper_process.hpp"
#include "providers/local/local_process.hpp"
#include "store/catalog.hpp"

namespace sandfork::local_provider {
namespace {

template <wire::Message M>
void order(const KeeperClient& keeper, const M& request) {
  keeper.manage([&](Channel& channel) {
    channel.send(request);
    channel.expect<Done>();
  });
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
                                       store::SandboxRecord record)
    : record_(std::move(record)), keeper_(std::move(store), record_.id), files_(keeper_) {}

SandboxInfo LocalSandboxDriver::info() {
  return {.id = record_.id,
          .name = record_.name,
          .status = keeper_.is_running() ? SandboxStatus::running : SandboxStatus::stopped,
          .image = record_.settings.image,
          .from = record_.from,
          .cwd = record_.settings.cwd,
          .user = record_.settings.user,
          .env = record_.settings.env,
          .labels = record_.labels,
          .network = record_.settings.network,
          .durable = record_.durable,
          .detached = !record_.owner,
          .created = record_.created};
}

Exit LocalSandboxDriver::run(const Command& command, const RunOptions& options) {
  const StartOptions start{.env = options.env,
                           .cwd = options.cwd,
                           .user = options.user,
                           .timeout = options.timeout,
                           .open_stdin = !options.input.empty(),
                           .foreground = true};
  return LocalProcess(keeper_, command, start).run_to_end(options);
}

std::unique_ptr<ProcessDriver> LocalSandboxDriver::start_process(const Command& command,
                                                                 const StartOptions& options) {
  return std::make_unique<LocalProcess>(keeper_, command, options);
}

std::unique_ptr<ProcessDriver> LocalSandboxDriver::attach_process(const std::string& id) {
  return std::make_unique<LocalProcess>(keeper_, id);
}

std::vector<ProcessInfo> LocalSandboxDriver::list_processes() {
  return local_provider::list_processes(keeper_);
}

Snapshot LocalSandboxDriver::snapshot(const SnapshotOptions& options) {
  std::string record;
  keeper_.manage([&](Channel& channel) {
    channel.send(keeper::TakeSnapshot{options.name, options.sync});
    record = channel.expect<keeper::SnapshotTaken>().record;
  });
  return to_snapshot(store::from_text<store::SnapshotRecord>(record, "the new snapshot"));
}

void LocalSandboxDriver::stop() { order(keeper_, keeper::Stop{}); }
void LocalSandboxDriver::start() { order(keeper_, keeper::Start{}); }
void LocalSandboxDriver::destroy() { destroy_sandbox(keeper_); }

void destroy_sandbox(const KeeperClient& keeper) {
  try {
    if (!destroy_if_unkept(keeper)) order(keeper, keeper::Destroy{});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
  }
}

Snapshot to_snapshot(const store::SnapshotRecord& record) {
  return {.id = record.id, .name = record.name, .source = record.source, .created = record.created};
}

}  // namespace sandfork::local_provider
