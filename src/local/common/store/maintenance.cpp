#include "local/common/store/maintenance.hpp"

#include <algorithm>
#include <ctime>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/log.hpp"
#include "base/sys/files.hpp"
#include "base/sys/remove_tree.hpp"
#include "base/wait.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/disk_reserve.hpp"
#include "local/common/store/durability.hpp"
#include "local/common/store/expiry.hpp"
#include "local/common/store/full_copies.hpp"
#include "local/common/store/item.hpp"
#include "local/common/store/layers.hpp"
#include "local/common/store/leaked_resources.hpp"
#include "local/common/store/prune.hpp"

namespace sandfork::store {
namespace {

bool is_abandoned(const Store& store, const std::string& temporary_snapshot) {
  try {
    const auto snapshot = Snapshots(store).find(temporary_snapshot);
    return snapshot && snapshot->owner && !is_running(*snapshot->owner);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::damaged) throw;
    return true;  // A power cut damaged the record, so its owner has ended too.
  }
}

bool is_abandoned(const Store& store, const records::SandboxRecord& sandbox) {
  const Time now = std::chrono::system_clock::now();
  const Timeout& ttl = sandbox.settings.limits.ttl;
  if ((ttl && sandbox.created + *ttl <= now) || (sandbox.owner && !is_running(*sandbox.owner)))
    return true;
  const auto expiry = read_expiry(store, sandbox.id);
  return expiry && expiry->action == Expiry::Action::destroy && expiry->time <= now;
}

/// Discards each abandoned sandbox and temporary snapshot, and returns what it discarded.
std::vector<Finding> discard_abandoned(const Store& store) {
  std::vector<Finding> discarded;
  for (const auto& [sandbox, damage] : Sandboxes(store).list()) {
    if (!discard_if_abandoned(store, sandbox)) continue;
    discarded.push_back({sandbox.id, "a sandbox whose owner or lifetime had ended"});
  }
  for (const std::string& id : Snapshots(store).ids()) {
    if (!id.starts_with(records::kTemporaryPrefix) || !is_abandoned(store, id)) continue;
    Snapshots(store).remove(id);
    discarded.push_back({id, "a temporary snapshot whose owner had ended"});
  }
  return discarded;
}

class Trash {
 public:
  /// Adds what was in use until now: retired layers, and the full copies of older versions.
  explicit Trash(const Store& store) : store_(&store) {
    for (const std::string& id : list_folder(store, "retired")) take_back_if_free(id);
    best_effort([&] { sweep_full_copies(store); });
  }

  std::vector<std::string> pending() const {
    std::vector<std::string> ids = list_folder(*store_, "trash");
    std::erase_if(ids, [&](const std::string& id) {
      return std::ranges::count(stuck_, id, &Finding::id) > 0;
    });
    return ids;
  }

  /// Deletes all that is in the trash, and the full copies that were of layers in it.
  void empty() {
    for (auto ids = pending(); !ids.empty(); ids = pending()) {
      for (const std::string& id : ids) {
        try {
          remove(id);
        } catch (const Error& error) {
          // The item stays for the next attempt, and must not hold up the others.
          stuck_.push_back({id, error.what()});
          write_log("cannot delete " + id + " from the store's trash: " + error.what());
        }
      }
      best_effort([&] { sweep_full_copies(*store_); });
    }
  }

  const std::vector<Finding>& stuck() const { return stuck_; }

 private:
  void take_back_if_free(const std::string& id) const {
    const std::string path = "retired/" + id;
    if (Lock::try_acquire(store_->fd(), path + "/tree")) discard(*store_, path);
  }

  void remove(const std::string& id) const {
    const std::string path = "trash/" + id;
    const Fd folder = open_dir(store_->fd(), path);
    clear_leaked_resources(folder.get());
    for (const char* link : kLinks) drop_link(*store_, path, link);
    const auto unused = Lock::try_acquire(folder.get(), "tree");
    if (!unused && stat_at(folder.get(), "tree")) {
      check(rename_directly(store_->fd(), path, store_->fd(), "retired/" + id), "set aside", id);
      // The tree's last user may have let go, and checked `retired`, just before the rename.
      take_back_if_free(id);
      return;
    }
    remove_tree(open_dir(store_->fd(), "trash").get(), id);
  }

  const Store* store_;
  std::vector<Finding> stuck_;
};

/// Does `work` under a folder's lock until none is left. It looks again after unlocking, because
/// other processes leave their work undone when they find the lock taken.
template <class HasWork, class Work>
void drain(const Store& store, const char* folder, const HasWork& has_work, const Work& work) {
  while (has_work()) {
    const auto lock = Lock::try_acquire(store.fd(), folder);
    if (!lock) return;
    work();
  }
}

bool is_older_than(const Store& store, const std::string& path, std::time_t seconds) {
  return std::abs(std::time(nullptr) - stat_at(store.fd(), path).value_or(Stat{}).st_mtim.tv_sec) >
         seconds;
}

/// Flushes the queued snapshots. If that takes a `syncfs` whose time has not come, it leaves them
/// queued, unless it `may_wait`.
void flush_in_background(const Store& store, bool may_wait) {
  bool is_put_off = false;
  const auto flush = [&] {
    const Clock::duration pause = time_until_next_sync(store);
    if (flush_queued(store, pause > 0s ? SyncFilesystem::not_yet : SyncFilesystem::if_needed))
      return;
    is_put_off = !may_wait;
    if (may_wait) sleep_for(pause);
  };
  // This can fail on a full disk, and must not keep the trash from being emptied.
  best_effort([&] {
    drain(
        store, "unflushed", [&] { return !is_put_off && !list_folder(store, "unflushed").empty(); },
        [&] { trying_to("flush new snapshots", flush); });
  });
}

/// Runs at most once a minute, because it reads every sandbox's record.
void discard_abandoned_periodically(const Store& store) {
  constexpr const char* kLastSweep = "swept";
  if (!is_older_than(store, kLastSweep, 60)) return;
  open_at(store.fd(), kLastSweep, {O_WRONLY | O_CREAT | O_TRUNC, 0600});
  discard_abandoned(store);
}

/// Looks in the order in which an item moves through the folders, so that it cannot be missed.
bool exists_in_store(const Store& store, const std::string& id) {
  constexpr std::array kFolders{"drafts", "layers", "images", "sandboxes", "snapshots", "trash"};
  return std::ranges::any_of(kFolders, [&](const std::string& folder) {
    return stat_at(store.fd(), folder + "/" + id).has_value();
  });
}

void sweep_layers(const Store& store, std::vector<Finding>& removed) {
  const Lock no_merges = Lock::acquire(store.fd(), "layers");
  for (const std::string& layer : list_folder(store, "layers")) {
    drop_link(store, layer_path(layer), kNext);  // An interrupted merge leaves this link.
    const Fd holders = open_if_exists(store.fd(), layer_path(layer) + "/holders");
    if (!holders) continue;
    // No crash leaves a holder whose item is missing, but deleting a folder by hand does.
    for (const std::string& holder : list_dir(holders.get())) {
      if (exists_in_store(store, holder) || !stat_at(holders.get(), holder)) continue;
      release_layer(store, layer, holder);
      removed.push_back({holder, "the files of an item whose folder was missing"});
    }
  }
}

void prune_all(const Store& store) {
  const auto prune = [&](std::optional<std::string> top) {
    if (top && !is_sealed(store, *top)) top = linked_layer(store, layer_path(*top));
    // Another process may delete the item meanwhile, and `check` reports one that is damaged.
    if (top) succeeds([&] { prune_layers(store, *top); });
  };
  for (const std::string& id : Snapshots(store).ids())
    prune(linked_layer(store, Snapshots::path_of(id)));
  for (const std::string& id : Sandboxes(store).ids()) {
    for (const char* link : {kBase, kLiveSnapshot})
      prune(linked_layer(store, Sandboxes::path_of(id), link));
  }
}

/// Flushes all snapshots, including those that a crash kept from being queued.
void flush_snapshots(const Store& store) {
  const std::vector<std::string> ids = Snapshots(store).ids();
  sync_filesystem(store);
  for (const std::string& id : ids) mark_flushed(store, Snapshots::path_of(id));
  flush_queued(store);
}

}  // namespace

bool discard_if_abandoned(const Store& store, const records::SandboxRecord& sandbox) {
  if (!is_abandoned(store, sandbox)) return false;
  const auto no_keeper = Lock::try_acquire(store.fd(), Sandboxes::path_of(sandbox.id));
  // A keeper that has exited since the first check may have changed the expiry.
  if (!no_keeper || !is_abandoned(store, sandbox)) return false;
  Sandboxes(store).remove(sandbox.id);
  return true;
}

std::vector<Finding> empty_trash(const Store& store) {
  const Lock lock = Lock::acquire(store.fd(), "trash");
  Trash trash(store);
  trash.empty();
  return trash.stuck();
}

void run_maintenance(const Store& store) {
  flush_in_background(store, /*may_wait=*/false);
  best_effort([&] {
    sweep_drafts(store);
    discard_abandoned_periodically(store);
  });
  Trash trash(store);
  drain(store, "trash", [&] { return !trash.pending().empty(); }, [&] { trash.empty(); });
  fill_reserve(store);
  flush_in_background(store, /*may_wait=*/true);
}

bool needs_maintenance(const Store& store) {
  // Work that is less than a second old probably has a maintenance process on its way.
  return std::ranges::any_of(
      std::array{"drafts", "trash", "unflushed"}, [&](const std::string& folder) {
        if (!is_older_than(store, folder, 1)) return false;
        return std::ranges::any_of(list_folder(store, folder), [&](const std::string& id) {
          return Lock::try_acquire(store.fd(), folder == "drafts" ? folder + "/" + id : folder)
              .has_value();
        });
      });
}

bool may_keep_files_for_readers(const Store& store) {
  return !list_folder(store, "retired").empty() || !list_full_copies(store).empty();
}

void clear_after_keeper(const Store& store, const std::string& id) {
  const std::string path = Sandboxes::path_of(id);
  clear_leaked_resources(open_dir(store.fd(), path).get());
  for (const char* link : {kNext, kLiveSnapshot}) drop_link(store, path, link);
}

std::vector<Finding> collect_garbage(const Store& store,
                                     const std::function<void(const std::string&)>& on_step) {
  ensure_free_space(store);
  on_step("Looking for what crashes left behind");
  std::vector<Finding> removed = discard_abandoned(store);
  for (std::string& id : sweep_drafts(store))
    removed.push_back({std::move(id), "an item that was left half made"});
  for (const std::string& id : Sandboxes(store).ids()) {
    const std::string path = Sandboxes::path_of(id);
    const auto no_keeper = Lock::try_acquire(store.fd(), path);
    if (!no_keeper) continue;
    clear_after_keeper(store, id);
    flush_item(store, path);
  }
  sweep_layers(store, removed);
  on_step("Deleting files that only deleted snapshots had");
  prune_all(store);
  if (const auto unused = Lock::try_acquire(store.fd(), kBuildsFolder)) {
    discard(store, kBuildsFolder, random_id("builds"));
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
