#include "local/common/store/layers.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/attributes.hpp"
#include "base/sys/files.hpp"
#include "local/common/store/sizes.hpp"

namespace sandfork::store {
namespace {

/// In an undamaged store, an attempt to pin fails only when it meets a merge.
constexpr int kPinAttempts = 16;

constexpr const char* kChainsFolder = "names/layers";

}  // namespace

LayerDraft::LayerDraft(const Store& store) : store_(&store), draft_(store, random_id("layer")) {
  check(::mkdirat(folder(), "holders", 0700), "write to the store");
  check(::mkdirat(folder(), "tree", 0755), "write to the store");
  tree_ = open_dir(folder(), "tree");
}

void LayerDraft::set_base(const std::string& base, IfPruned policy) const {
  if (!add_link(*store_, path(), kBase, base, policy)) {
    fail(ErrorCode::not_found, "the layer " + base +
                                   " is missing, so its image or snapshot was just deleted or is "
                                   "damaged; run `sandfork check`");
  }
}

void LayerDraft::inherit_root() const {
  const Pin below = pin_tree(*store_, require_layer(*store_, path()));
  copy_attributes(below.lock.fd(), tree(), "the root directory");
}

void LayerDraft::publish(const std::string& item, const char* link) {
  check(::symlinkat(id().c_str(), store_->fd(), (item + "/" + link).c_str()), "write to the store");
  create_file(folder(), "holders/" + split_path(item).leaf);
  draft_.publish("layers");
}

std::string layer_path(const std::string& layer) { return "layers/" + layer; }

std::string tree_path(const std::string& layer) { return layer_path(layer) + "/tree"; }

std::string require_layer(const Store& store, const std::string& item, const char* link) {
  if (auto layer = linked_layer(store, item, link)) return std::move(*layer);
  const std::string id = split_path(item).leaf;
  if (!stat_at(store.fd(), item)) fail(ErrorCode::not_found, id + " has just been deleted");
  fail(ErrorCode::damaged, id + " has lost the link to its files; remove it");
}

std::string origin_of(const Store& store, const std::string& item) {
  auto origin = linked_layer(store, item, kOrigin);
  return origin ? std::move(*origin) : require_layer(store, item);
}

void fail_missing_layer(const std::string& layer) {
  fail(ErrorCode::damaged,
       "the layer " + layer + " is missing from the store; run `sandfork check`");
}

bool is_sealed(const Store& store, const std::string& layer) {
  return stat_at(store.fd(), layer_path(layer) + "/sealed").has_value();
}

void seal_layer(const Store& store, const std::string& layer) {
  const std::string mark = layer_path(layer) + "/sealed";
  check_unless(EEXIST, ::mknodat(store.fd(), mark.c_str(), S_IFREG | 0600, 0), "seal", layer);
}

void unseal_if_unshared(const Store& store, const std::string& layer, const std::string& item) {
  const Lock no_merges = Lock::acquire(store.fd(), "layers");
  if (list_folder(store, layer_path(layer) + "/holders") != std::vector{split_path(item).leaf})
    return;
  // A merge may have given the layer block deltas, which a writable layer cannot have.
  for (const char* entry : {kDeltasFolder, kFlushedMark}) {
    if (stat_at(store.fd(), layer_path(layer) + "/" + entry)) return;
  }
  check(::unlinkat(store.fd(), (layer_path(layer) + "/sealed").c_str(), 0), "unseal", layer);
  forget_size(store, layer);
}

Pin pin_tree(const Store& store, const std::string& layer) {
  for (int attempt = 0; attempt < kPinAttempts; ++attempt) {
    if (auto lock = Lock::try_share(store.fd(), tree_path(layer))) return {layer, std::move(*lock)};
  }
  fail_missing_layer(layer);
}

Stack pin_trees(const Store& store, const std::string& top) {
  for (int attempt = 1;; ++attempt) {
    Stack stack;
    std::optional<std::string> layer = top;
    while (layer) {
      // The base is read before the tree is locked, because a merged tree is also right over the
      // old base, while the old tree is wrong over the new base.
      auto base = linked_layer(store, layer_path(*layer));
      auto lock = Lock::try_share(store.fd(), tree_path(*layer));
      if (!lock) break;
      stack.push_back({std::move(*layer), std::move(*lock)});
      layer = std::move(base);
    }
    if (!layer) return stack;
    if (attempt == kPinAttempts) fail_missing_layer(*layer);
  }
}

bool is_current(const Store& store, std::span<const Pin> stack) {
  return std::ranges::all_of(stack,
                             [&](const Pin& pin) { return pin.lock.is_at(store.fd(), pin.path); });
}

std::optional<std::string> find_chain(const Store& store, const std::string& digits) {
  return read_link(store.fd(), kChainsFolder + ("/" + digits));
}

void note_chain(const Store& store, const std::string& digits, const std::string& layer) {
  const Fd folder = make_dirs(store.fd(), kChainsFolder, {.mode = 0700});
  const Lock lock = Lock::acquire(store.fd(), kChainsFolder);
  replace_symlink(folder.get(), digits, layer);
}

void sweep_chains(const Store& store) {
  const Fd folder = open_if_exists(store.fd(), kChainsFolder);
  if (!folder) return;
  const Lock lock = Lock::acquire(store.fd(), kChainsFolder);
  for (const std::string& name : list_dir(folder.get())) {
    const auto layer = read_link(folder.get(), name);
    if (is_temporary_name(name) || !layer || !stat_at(store.fd(), layer_path(*layer)))
      remove_if_there(folder.get(), name);
  }
}

}  // namespace sandfork::store
