// The store helper program. It does the work on layers that belongs to no single sandbox: `gc`,
// `df`, diffs, combining snapshots and background maintenance.
#include "base/errors.hpp"
#include "local/common/isolation/user_namespace.hpp"
#include "local/common/store/helper.hpp"
#include "local/common/store/maintenance.hpp"
#include "local/common/store/protocol.hpp"
#include "local/common/store/sizes.hpp"
#include "local/store_helper/requests.hpp"

namespace sandfork::store {
namespace {

void send_changes(const std::vector<FileDiff>& changes, Channel& client) {
  // Small messages travel together, and the last ones go with `Done`.
  std::size_t queued = 0;
  for (const FileDiff& change : changes) {
    client.queue(
        Changed{change.kind, change.path, change.type, change.omission, change.ignored_length});
    for (std::string_view rest = change.patch; !rest.empty();) {
      const Data piece{rest.substr(0, kChunkSize)};
      rest.remove_prefix(piece.bytes.size());
      queued += piece.bytes.size();
      if (queued < kChunkSize) {
        client.queue(piece);
      } else {
        client.send(piece);
        queued = 0;
      }
    }
  }
}

/// Compares a sandbox's files while its keeper holds them still. Returns nothing if it has gone.
std::optional<std::vector<FileDiff>> compare_sandbox(const Store& store, Diff request,
                                                     Channel keeper,
                                                     const ProgressReporter& reporter,
                                                     const std::function<void()>& check_cancelled) {
  // The sandbox resumes before the changes are sent, so a slow client does not hold it up.
  const ScopeGuard release([&] { keeper.finish_sending(); });
  FilesHeld held;
  try {
    keeper.send(HoldFiles{!request.before.empty()});
    reporter.wait(keeper.fd());
    held = keeper.expect<FilesHeld>();
  } catch (const Hangup&) {
    return std::nullopt;
  }
  request.after = held.layer;
  if (request.before.empty()) request.before = held.origin;
  return find_changes(store, request, check_cancelled,
                      {held.unfinished.begin(), held.unfinished.end()});
}

void serve(Channel& client, const Store& store) {
  isolation::continue_in_outer_namespace(store.ids());
  ProgressReporter reporter(client);
  // This check runs for each file, so it polls the client only every 10 ms.
  const std::function<void()> check_cancelled = [&, next = Clock::now()]() mutable {
    if (Clock::now() < next) return;
    reporter.check_cancelled();
    next = Clock::now() + std::chrono::milliseconds(10);
  };
  const Frame request = client.receive();
  if (request.is<Collect>()) {
    for (const Finding& removed :
         collect_garbage(store, [&](const std::string& step) { reporter.step_if_slow(step); })) {
      client.send(Collected{removed.id, removed.message});
    }
  } else if (request.is<Measure>()) {
    std::size_t layers = 0;
    const auto on_layer = [&] {
      reporter.step_if_slow("Measuring layer " + std::to_string(++layers));
    };
    for (const DiskUsage& usage : measure_store(store, on_layer))
      client.send(Measured{usage.kind, usage.count, usage.bytes});
  } else if (request.is<CombineSnapshots>()) {
    combine_snapshots(store, request.as<CombineSnapshots>(), check_cancelled);
  } else if (request.is<DiffSandbox>()) {
    const auto changes = compare_sandbox(store, request.as<DiffSandbox>().diff,
                                         Channel(client.take_fd()), reporter, check_cancelled);
    if (!changes) return;
    send_changes(*changes, client);
  } else if (request.is<DiffWorkspace>()) {
    send_changes(find_changes(store, request.as<DiffWorkspace>(), check_cancelled), client);
  } else if (!request.is<Maintain>()) {
    send_changes(find_changes(store, request.as<Diff>(), check_cancelled), client);
  }
  client.send(Done{});
  client = {};
  if (!request.is<Maintain>() && !may_keep_files_for_readers(store)) return;
  lower_priority();
  run_maintenance(store);
}

}  // namespace
}  // namespace sandfork::store

int main() { return sandfork::store::run_helper(sandfork::store::serve); }
