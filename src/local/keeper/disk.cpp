#include "local/keeper/disk.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/errors.hpp"
#include "base/sys/process.hpp"
#include "base/sys/remove_tree.hpp"
#include "local/common/store/disk_reserve.hpp"
#include "local/common/store/helper.hpp"
#include "local/common/store/layer_view.hpp"
#include "local/common/store/maintenance.hpp"
#include "local/common/store/merge.hpp"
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
  layer.set_base(base);
  layer.inherit_root();
  store::drop_link(*store_, path_, kNext);
  layer.publish(path_, link);
}

isolation::Overlay Disk::prepare_overlay(const char* link) {
  release();
  if (const std::string top = store::require_layer(*store_, path_, link);
      store::is_sealed(*store_, top)) {
    add_layer(top, kNext);
    store::promote_next(*store_, path_, link);
  }
  const std::string top = store::require_layer(*store_, path_, link);
  mounted_ = store::pin_stack(*store_, top);
  if (mounted_.size() > kTooDeep) {
    const auto merge = [&] {
      store::merge_deep_layers(*store_, mounted_[1].layer, store::IfBusy::wait);
    };
    mounted_.size() > isolation::kMaxLayers + 1 ? merge() : best_effort(merge);
    mounted_ = store::pin_stack(*store_, top);
  }
  depth_ = mounted_.size();

  isolation::Overlay overlay{.upper = store::tree_path(top), .work = path_ + "/" + kWorkFolder};
  for (const store::Pin& pin : std::span(mounted_).subspan(1))
    overlay.lower.push_back(store::tree_path(pin.layer));
  const Fd folder = open_dir(store_->fd(), path_);
  remove_tree(folder.get(), kWorkFolder);  // A volatile mount cannot reuse a work directory.
  check(::mkdirat(folder.get(), kWorkFolder, 0700), "write to the store");
  return overlay;
}

void Disk::release() {
  if (mounted_.empty()) return;
  mounted_.clear();
  forget_live_snapshots();
}

void Disk::forget_live_snapshots() {
  manifest_ = {};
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
  return undoable_ = layer;
}

std::string Disk::live_snapshot(std::set<ino_t> untimed, std::set<std::string> unfinished) {
  std::string base = has_live_snapshot()
                         ? store::require_layer(*store_, path_, kLiveSnapshot)
                         : store::require_layer(*store_, store::layer_path(mounted_.at(0).layer));
  store::LiveSnapshot copy(upper(), manifest_, std::move(untimed), std::move(unfinished));
  if (copy.found_changes()) {
    store::LayerDraft layer(*store_);
    layer.set_base(base);
    copy.write(layer);
    store::drop_link(*store_, path_, kNext);
    layer.publish(path_, kNext);
    store::seal_layer(*store_, layer.id());
    store::promote_next(*store_, path_, kLiveSnapshot);
    undoable_ = base = layer.id();
  }
  manifest_ = copy.take_manifest();
  return base;
}

void Disk::undo_snapshot() {
  const std::string layer = std::exchange(undoable_, {});
  if (layer == store::linked_layer(*store_, path_, kLiveSnapshot)) forget_live_snapshots();
  // A failed snapshot uses disk space, and keeps its layer alive, until the trash is emptied.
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
    return store::pin_stack(*store_, store::require_layer(*store_, path_, link));
  };
  return store::size_of_changes(*store_, stack(store::kOrigin), stack(kBase));
}

void become_maintenance_process(const store::Store& store, const std::string& sealed) {
  store::lower_priority();
  ::prctl(PR_SET_NAME, "sandfork-maint");
  reset_signals();
  store::run_maintenance(store);
  // A merge may fail because the layer was deleted meanwhile. The next snapshot retries any other.
  if (sealed.empty()) return;
  best_effort([&] { store::merge_deep_layers(store, sealed, store::IfBusy::skip); });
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
