#include "local/keeper/disk.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/process.hpp"
#include "base/sys/remove_tree.hpp"
#include "local/common/store/disk_reserve.hpp"
#include "local/common/store/full_copies.hpp"
#include "local/common/store/helper.hpp"
#include "local/common/store/layer_view.hpp"
#include "local/common/store/maintenance.hpp"
#include "local/common/store/merge.hpp"
#include "local/common/store/prune.hpp"
#include "local/common/store/sizes.hpp"

namespace sandfork::keeper {
namespace {

using store::kBase;
using store::kLiveSnapshot;
using store::kNext;

constexpr const char* kWorkFolder = "work";
/// If background merges have fallen this many layers behind, the caller waits for a merge.
constexpr std::size_t kTooDeep = isolation::kMaxLayers / 2;

}  // namespace

void Disk::add_layer(const std::string& base, const char* link) const {
  store::LayerDraft layer(*store_);
  add_layer(layer, base, link);
}

void Disk::add_layer(store::LayerDraft& layer, const std::string& base, const char* link) const {
  layer.set_base(base);
  layer.inherit_root();
  store::drop_link(*store_, path_, kNext);
  layer.publish(path_, link);
}

isolation::Overlay Disk::prepare_overlay(const char* link, const OnCopied& on_copied) {
  release();
  if (const std::string top = store::require_layer(*store_, path_, link);
      store::is_sealed(*store_, top)) {
    add_layer(top, kNext);
    store::promote_next(*store_, path_, link);
  }
  const std::string top = store::require_layer(*store_, path_, link);
  const auto pin = [&] {
    mounted_ = store::pin_stack(*store_, top, {.is_for_mount = true, .on_copied = on_copied});
  };
  pin();
  if (mounted_.size() > kTooDeep) {
    const auto merge = [&] {
      store::merge_deep_layers(*store_, mounted_[1].layer, store::Urgency::now);
    };
    mounted_.size() > isolation::kMaxLayers + 1 ? merge() : best_effort(merge);
    pin();
  }
  depth_ = mounted_.size();

  isolation::Overlay overlay{.upper = store::tree_path(top), .work = path_ + "/" + kWorkFolder};
  for (const store::Pin& lower : std::span(mounted_).subspan(1))
    overlay.lower.push_back(lower.path);
  const Fd folder = open_dir(store_->fd(), path_);
  remove_tree(folder.get(), kWorkFolder);  // A volatile mount cannot reuse a work directory.
  check(::mkdirat(folder.get(), kWorkFolder, 0700), "write to the store");
  return overlay;
}

void Disk::discard_work_folder() const {
  // If this fails, `prepare_overlay` removes the folder.
  succeeds([&] { store::discard(*store_, path_ + "/" + kWorkFolder, random_id(kWorkFolder)); });
}

void Disk::release() {
  if (mounted_.empty()) return;
  mounted_.clear();
  forget_live_snapshots();
}

void Disk::forget_live_snapshots() {
  snapshotter_.reset();
  failed_pass_.reset();
  best_effort([&] { store::drop_link(*store_, path_, kLiveSnapshot); });
}

void Disk::require_room() const {
  if (!store::has_free_space(*store_)) fail_errno("snapshot", {}, ENOSPC);
  if (depth_ <= isolation::kMaxLayers) return;
  fail(ErrorCode::exhausted,
       "cannot snapshot: the sandbox stands on 500 layers, the kernel's limit, and they could not "
       "be merged; free some disk space, and try again");
}

std::string Disk::seal() {
  std::string layer = top();
  if (store::is_sealed(*store_, layer)) return layer;
  store::seal_layer(*store_, layer);
  store::allow_pruning(*store_, layer);
  return undoable_ = layer;
}

void Disk::with_snapshotter(const std::function<void(SnapshotterClient&)>& action) {
  ScopeGuard unless_done([&] { forget_live_snapshots(); });
  SnapshotterClient& client = snapshotter_.value();  // NOLINT(*-unchecked-optional-access)
  try {
    action(client);
  } catch (const Hangup&) {
    fail(ErrorCode::unavailable, "the process that was copying the files was killed; try again");
  } catch (const Error& error) {
    if (!snapshotter::can_go_on_after(error)) throw;
    client.forget_draft();
    unless_done.dismiss();
    throw;
  }
  unless_done.dismiss();
}

bool Disk::copy_changes(snapshotter::OpenFiles open_files,
                        const exec::ReservedNames& reserved_names, int root, int folder) {
  if (auto error = std::exchange(failed_pass_, {})) throw Error(*error);
  if (!snapshotter_) {
    const std::string base = store::require_layer(*store_, store::layer_path(mounted_.at(0).layer));
    snapshotter_.emplace(*store_, snapshotter::Source{upper(), base, path_, reserved_names},
                         folder);
  }
  bool is_done = false;
  with_snapshotter(
      [&](SnapshotterClient& client) { is_done = client.make_pass(std::move(open_files), root); });
  return is_done;
}

std::string Disk::commit_live_snapshot() {
  snapshotter::Committed committed;
  with_snapshotter([&](SnapshotterClient& client) { committed = client.commit(); });
  if (committed.is_new) undoable_ = committed.layer;
  return committed.layer;
}

bool Disk::has_live_snapshot() const {
  return store::linked_layer(*store_, path_, kLiveSnapshot).has_value();
}

void Disk::read_snapshotter_messages() {
  if (!snapshotter_) return;
  const bool is_awaited = snapshotter_->has_draft();
  try {
    with_snapshotter(&SnapshotterClient::read_messages);
  } catch (const Error& error) {
    if (is_awaited) {
      failed_pass_ = error;
    } else {
      log_current_error();
    }
  }
}

void Disk::cancel_live_snapshot() {
  failed_pass_.reset();
  if (snapshotter_) best_effort([&] { with_snapshotter(&SnapshotterClient::cancel); });
}

void Disk::undo_snapshot() {
  const std::string layer = std::exchange(undoable_, {});
  failed_pass_.reset();
  // The next live snapshot can build on the copy, unless its space is needed.
  if (layer == store::linked_layer(*store_, path_, kLiveSnapshot) &&
      !store::has_free_space(*store_))
    forget_live_snapshots();
  // A failed snapshot uses disk space, and keeps its layer alive, until the trash is emptied.
  store::sweep_drafts(*store_);
  store::empty_trash(*store_);
  if (layer == top()) store::unseal_if_unshared(*store_, layer, path_);
}

bool Disk::has_in_root(const std::string& name) const {
  return stat_at(store_->fd(), store::tree_path(top()) + "/" + name).has_value();
}

void Disk::remove_files(const std::function<bool(const std::string&)>& is_wanted, int root) const {
  const store::Pin layer = store::pin_tree(*store_, top());
  if (store::is_sealed(*store_, layer.layer)) return;
  store::compare({}, store::View({&layer, 1}), [&](const store::Difference& difference) {
    const auto& [path, name, before, entry] = difference;
    if (!entry) return false;
    if (S_ISDIR(entry->status.st_mode))
      return std::ranges::count(path, '/') < std::ptrdiff_t{store::kMaxDepth};
    if (!is_wanted(name)) return false;
    const Fd mounted = root < 0 ? Fd()
                                : open_dir(root, "." + split_path(path).parent,
                                           RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
    check_unless(ENOENT, ::unlinkat(mounted ? mounted.get() : entry->dir, name.c_str(), 0),
                 "remove", path);
    return false;
  });
}

std::uint64_t Disk::bytes_changed() const {
  const auto stack = [&](const char* link) {
    return store::pin_trees(*store_, store::require_layer(*store_, path_, link));
  };
  return store::size_of_changes(*store_, stack(store::kOrigin), stack(kBase));
}

void become_maintenance_process(const store::Store& store, const std::string& sealed) {
  store::lower_priority();
  ::prctl(PR_SET_NAME, "sandfork-maint");
  reset_signals();
  // The layer may have been deleted meanwhile. The next snapshot retries after any other failure.
  if (!sealed.empty()) succeeds([&] { store::prune_layers(store, sealed); });
  store::run_maintenance(store);
  if (sealed.empty()) return;
  best_effort([&] {
    if (!store::merge_deep_layers(store, sealed, store::Urgency::background)) return;
    // Until the merged layers are deleted, they keep the layer below from being pruned.
    store::empty_trash(store);
    succeeds([&] { store::prune_layers(store, store::last_sole_holder(store, sealed)); });
  });
  store::run_maintenance(store);
}

void fork_maintenance_process(const store::Store& store, const std::string& sealed) {
  // If the fork fails, the work stays queued for the next maintenance process.
  best_effort([&] {
    if (check(::fork(), "start background maintenance") != 0) return;
    best_effort([&] {
      close_all_but({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, store.fd()});
      become_maintenance_process(store, sealed);
    });
    ::_exit(EXIT_SUCCESS);
  });
}

}  // namespace sandfork::keeper
