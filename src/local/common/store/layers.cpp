#include "local/common/store/layers.hpp"

#include <unistd.h>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/attributes.hpp"
#include "base/sys/files.hpp"
#include "local/common/store/sizes.hpp"
#include "local/common/store/stack.hpp"

namespace sandfork::store {

LayerDraft::LayerDraft(const Store& store) : store_(&store), draft_(store, random_id("layer")) {
  check(::mkdirat(folder(), "holders", 0700), "write to the store");
  check(::mkdirat(folder(), "tree", 0755), "write to the store");
  tree_ = open_dir(folder(), "tree");
}

void LayerDraft::stand_on(const std::string& base) const {
  if (!add_link(*store_, path(), kBase, base)) {
    fail(ErrorCode::not_found,
         "the layer " + base +
             " is missing: what had it was just deleted, or `sandfork check` names the damage");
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
  fail(ErrorCode::damaged, id + " has lost the link to its files");
}

std::string origin_of(const Store& store, const std::string& item) {
  auto origin = linked_layer(store, item, kOrigin);
  return origin ? std::move(*origin) : require_layer(store, item);
}

void fail_missing_layer(const std::string& layer) {
  fail(ErrorCode::damaged, "the layer " + layer + " is missing from the store");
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
  check(::unlinkat(store.fd(), (layer_path(layer) + "/sealed").c_str(), 0), "unseal", layer);
  forget_size(store, layer);
}

}  // namespace sandfork::store
