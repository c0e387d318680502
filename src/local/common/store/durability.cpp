#include "local/common/store/durability.hpp"

#include <unistd.h>

#include <set>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/layers.hpp"

namespace sandfork::store {
namespace {

std::string unflushed_mark_of(const std::string& item) { return item + "/unflushed"; }
std::string interrupted_mark_of(const std::string& item) { return item + "/interrupted"; }

bool has_old_mark(const Store& store, const std::string& item) {
  return read_link(store.fd(), unflushed_mark_of(item)).value_or(boot_id()) != boot_id();
}

std::string flushed_mark_of(const std::string& layer) {
  return layer_path(layer) + "/" + kFlushedMark;
}

/// Adds a snapshot and its layers to `flush`, and to `layers` those that had not been flushed.
void add_snapshot(const Store& store, const std::string& item, Flush& flush,
                  std::set<std::string>& layers) {
  if (!stat_at(store.fd(), item)) return;
  flush.add_tree(item);
  for (const char* link : {kBase, kOrigin}) {
    for (auto layer = linked_layer(store, item, link); layer && !layers.contains(*layer);) {
      const std::string path = layer_path(*layer);
      if (stat_at(store.fd(), flushed_mark_of(*layer))) {
        flush.add_names(path + "/holders");
        break;
      }
      layers.insert(*layer);
      // The link is read first, so that `add_tree` notices if a merge has taken the layer away.
      layer = linked_layer(store, path);
      flush.add_tree(path);
    }
  }
}

}  // namespace

void mark_unflushed(const Store& store, const std::string& item) {
  if (has_old_mark(store, item)) {
    check(
        rename_directly(store.fd(), unflushed_mark_of(item), store.fd(), interrupted_mark_of(item)),
        "write to the store");
  }
  check_unless(EEXIST, ::symlinkat(boot_id().c_str(), store.fd(), unflushed_mark_of(item).c_str()),
               "write to the store");
}

void mark_flushed(const Store& store, const std::string& item) {
  // What an earlier boot left unflushed may be lost, and a flush cannot bring it back.
  if (!has_old_mark(store, item)) remove_if_there(store.fd(), unflushed_mark_of(item));
}

void flush_item(const Store& store, const std::string& item) {
  if (read_link(store.fd(), unflushed_mark_of(item)) != boot_id()) return;
  sync_filesystem(store);
  mark_flushed(store, item);
  sync_filesystem(store);
}

bool was_interrupted(const Store& store, const std::string& item) {
  return has_old_mark(store, item) || stat_at(store.fd(), interrupted_mark_of(item));
}

void forget_interruption(const Store& store, const std::string& item) {
  mark_unflushed(store, item);
  remove_if_there(store.fd(), interrupted_mark_of(item));
}

std::string snapshot_damage(const Store& store, const std::string& id) {
  if (!was_interrupted(store, Snapshots::path_of(id))) return "";
  return "the machine stopped before the snapshot " + id +
         " was written to disk, so it cannot be restored";
}

std::string sandbox_damage(const Store& store, const std::string& id) {
  if (!was_interrupted(store, Sandboxes::path_of(id))) return "";
  return "the machine stopped while the sandbox " + id +
         " was running, so its newest files may be damaged; check them, or roll it back";
}

void publish_snapshot(const Store& store, const records::SnapshotRecord& snapshot,
                      const std::string& layer, const std::string& origin) {
  Draft draft(store, snapshot.id);
  if (!add_link(store, draft.path(), kBase, layer)) fail_missing_layer(layer);
  if (!add_link(store, draft.path(), kOrigin, origin)) fail_missing_layer(origin);
  mark_unflushed(store, draft.path());
  Snapshots(store).publish(draft, snapshot);
  if (snapshot.owner) return;

  // Other processes may already be using the snapshot, so a full disk must not fail this call.
  const std::string entry = "unflushed/" + snapshot.id;
  if (::mknodat(store.fd(), entry.c_str(), S_IFREG | 0600, 0) < 0)
    best_effort([&] { flush_item(store, Snapshots::path_of(snapshot.id)); });
}

bool flush_queued(const Store& store, SyncFilesystem policy) {
  const std::vector<std::string> snapshots = list_folder(store, "unflushed");
  Flush files(store);
  if (policy == SyncFilesystem::always) files.add_everything();
  std::set<std::string> layers;
  for (const std::string& id : snapshots)
    add_snapshot(store, Snapshots::path_of(id), files, layers);
  for (const char* folder : {"layers", "snapshots", "names/snapshots"}) files.add_names(folder);
  if (files.needs_syncfs() && policy == SyncFilesystem::not_yet) return false;
  files.run();

  // Without its mark, a layer is only flushed again.
  for (const std::string& layer : layers)
    ::mknodat(store.fd(), flushed_mark_of(layer).c_str(), S_IFREG | 0600, 0);
  Flush marks(store);
  for (const std::string& id : snapshots) {
    mark_flushed(store, Snapshots::path_of(id));
    remove_if_there(store.fd(), "unflushed/" + id);
    marks.add_names(Snapshots::path_of(id));
  }
  marks.add_names("unflushed");
  marks.run();
  return true;
}

}  // namespace sandfork::store
