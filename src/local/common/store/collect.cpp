#include "local/common/store/collect.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "local/common/store/abandoned.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/chains.hpp"
#include "local/common/store/durability.hpp"
#include "local/common/store/layers.hpp"
#include "local/common/store/leaked_resources.hpp"
#include "local/common/store/maintenance.hpp"
#include "local/common/store/reserve.hpp"

namespace sandfork::store {
namespace {

/// In the order in which an item passes through them, so that one which moves is not missed.
bool is_anywhere(const Store& store, const std::string& id) {
  constexpr std::array kFolders{"drafts", "layers", "images", "sandboxes", "snapshots", "trash"};
  return std::ranges::any_of(kFolders, [&](const std::string& folder) {
    return stat_at(store.fd(), folder + "/" + id).has_value();
  });
}

void sweep_layers(const Store& store, std::vector<Finding>& removed) {
  const Lock no_merges = Lock::acquire(store.fd(), "layers");
  for (const std::string& layer : list_folder(store, "layers")) {
    drop_link(store, layer_path(layer), kNext);  // Of a merge that was cut short.
    const Fd holders = open_if_exists(store.fd(), layer_path(layer) + "/holders");
    if (!holders) continue;
    // No crash of ours leaves a holder that is nowhere, but deleting a folder by hand does.
    for (const std::string& holder : list_dir(holders.get())) {
      if (is_anywhere(store, holder) || !stat_at(holders.get(), holder)) continue;
      release_layer(store, layer, holder);
      removed.push_back({holder, "the files of something that was no longer there"});
    }
  }
}

/// Also those that a crash kept from being queued.
void flush_snapshots(const Store& store) {
  const std::vector<std::string> ids = Snapshots(store).ids();
  sync_filesystem(store);
  for (const std::string& id : ids) mark_flushed(store, Snapshots::path_of(id));
  flush_queued(store);
}

}  // namespace

void clear_after_keeper(const Store& store, const std::string& id) {
  const std::string path = Sandboxes::path_of(id);
  clear_remains(open_dir(store.fd(), path).get());
  for (const char* link : {kNext, kCaptured}) drop_link(store, path, link);
}

std::vector<Finding> collect_garbage(const Store& store,
                                     const std::function<void(const std::string&)>& on_step) {
  make_room(store);
  on_step("Looking for what crashes left behind");
  std::vector<Finding> removed = discard_abandoned(store);
  for (std::string& id : sweep_drafts(store))
    removed.push_back({std::move(id), "something half made"});
  for (const std::string& id : Sandboxes(store).ids()) {
    const std::string path = Sandboxes::path_of(id);
    const auto unkept = Lock::try_acquire(store.fd(), path);
    if (!unkept) continue;
    clear_after_keeper(store, id);
    flush_item(store, path);
  }
  sweep_layers(store, removed);
  if (const auto unused = Lock::try_acquire(store.fd(), kBuildsFolder)) {
    check(rename_directly(store.fd(), kBuildsFolder, store.fd(), "trash/" + random_id("builds")),
          "delete", kBuildsFolder);
    removed.push_back({kBuildsFolder, "the cache of Dockerfile steps"});
  }
  Images(store).sweep_names();
  Sandboxes(store).sweep_names();
  Snapshots(store).sweep_names();

  on_step("Flushing snapshots to disk");
  flush_snapshots(store);
  on_step("Emptying the trash");
  const std::vector<Finding> stuck = empty_trash(store);
  if (!stuck.empty())
    fail(ErrorCode::unavailable, "cannot delete " + stuck[0].id + ": " + stuck[0].message);
  sweep_chains(store);
  fill_reserve(store);
  return removed;
}

}  // namespace sandfork::store
