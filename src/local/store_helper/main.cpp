// The store helper: work on layers that belongs to no one sandbox.
#include "base/errors.hpp"
#include "local/common/isolation/outer_namespace.hpp"
#include "local/common/store/collect.hpp"
#include "local/common/store/helper.hpp"
#include "local/common/store/maintenance.hpp"
#include "local/common/store/protocol.hpp"
#include "local/common/store/sizes.hpp"
#include "local/store_helper/diff.hpp"
#include "local/store_helper/graft.hpp"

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

/// Returns nothing if the keeper has gone.
std::optional<std::vector<FileDiff>> compare_sandbox(const Store& store, Diff request,
                                                     Channel keeper, const Reporter& reporter,
                                                     const std::function<void()>& require_wanted) {
  // The sandbox goes on before the changes are sent, so a slow client does not hold it up.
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
  return find_changes(store, request, require_wanted,
                      {held.unfinished.begin(), held.unfinished.end()});
}

void serve(Channel& client, const Store& store) {
  isolation::continue_in_outer_namespace(store.ids());
  Reporter reporter(client);
  // It is called for each file, which is too often to ask the kernel.
  const std::function<void()> require_wanted = [&, next = Clock::now()]() mutable {
    if (Clock::now() < next) return;
    reporter.require_wanted();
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
  } else if (request.is<Graft>()) {
    graft(store, request.as<Graft>(), require_wanted);
  } else if (request.is<DiffSandbox>()) {
    const auto changes = compare_sandbox(store, request.as<DiffSandbox>().diff,
                                         Channel(client.take_fd()), reporter, require_wanted);
    if (!changes) return;
    send_changes(*changes, client);
  } else if (request.is<DiffWorkspace>()) {
    send_changes(find_changes(store, request.as<DiffWorkspace>(), require_wanted), client);
  } else if (!request.is<Tidy>()) {
    send_changes(find_changes(store, request.as<Diff>(), require_wanted), client);
  }
  client.send(Done{});
  client = {};
  // A janitor sets aside a tree that is being read, for its last reader to delete.
  if (!request.is<Tidy>() && list_folder(store, "retired").empty()) return;
  lower_priority();
  tidy(store);
}

}  // namespace
}  // namespace sandfork::store

int main() { return sandfork::store::run_helper(sandfork::store::serve); }
