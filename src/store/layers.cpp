#include "store/layers.hpp"

#include <unistd.h>

#include "base/attributes.hpp"
#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/ids.hpp"
#include "base/process.hpp"

namespace sandfork::store {
namespace {

std::string layer_path(const std::string& layer) { return "layers/" + layer; }

void require_whole(const Store& store, const std::string& layer) {
  const std::string path = layer_path(layer);
  if (stat_at(store.fd(), path + "/flushed")) return;
  if (!stat_at(store.fd(), path)) fail_missing_layer(layer);
  const auto sealed_in = read_link(store.fd(), path + "/sealed");
  if (sealed_in && *sealed_in != boot_id()) {
    fail(ErrorCode::damaged, "the machine stopped before the layer " + layer +
                                 " was written to disk, so its files cannot be trusted");
  }
}

void sync_filesystem(const Store& store) { check(::syncfs(store.fd()), "flush the store to disk"); }

}  // namespace

LayerDraft::LayerDraft(const Store& store) : store_(&store), draft_(store, random_id("layer")) {
  check(::mkdirat(draft_.fd(), "holders", 0700), "write to the store");
  check(::mkdirat(draft_.fd(), "tree", 0755), "write to the store");
  tree_ = open_dir(draft_.fd(), "tree");
}

bool LayerDraft::stand_on(const std::string& base) {
  if (!draft_.stand_on(base)) return false;
  copy_attributes(open_dir(store_->fd(), tree_path(base)).get(), tree(), "the root directory");
  return true;
}

void LayerDraft::publish_under(const Draft& holder) {
  check(::symlinkat(id().c_str(), holder.fd(), "base"), "write to the store");
  publish(holder.id());
}

void LayerDraft::publish(const std::string& holder) {
  create_file(draft_.fd(), "holders/" + holder);
  draft_.publish("layers");
}

std::string tree_path(const std::string& layer) { return layer_path(layer) + "/tree"; }

void fail_missing_layer(const std::string& layer) {
  fail(ErrorCode::damaged, "the layer " + layer + " is missing from the store");
}

bool is_sealed(const Store& store, const std::string& layer) {
  return stat_at(store.fd(), layer_path(layer) + "/sealed").has_value();
}

void seal_layer(const Store& store, const std::string& layer) {
  // Queued first, so that a crash cannot leave a sealed layer that nobody will flush. An earlier
  // attempt that crashed in between may have left a mark that no longer holds.
  const std::string path = layer_path(layer);
  check_unless(ENOENT, ::unlinkat(store.fd(), (path + "/flushed").c_str(), 0), "seal", layer);
  queue_flush(store, layer);
  check(::symlinkat(boot_id().c_str(), store.fd(), (path + "/sealed").c_str()), "seal", layer);
}

std::vector<std::string> layer_stack(const Store& store, const std::string& top) {
  std::vector<std::string> stack;
  for (std::optional layer = top; layer; layer = base_of(store, layer_path(*layer))) {
    require_whole(store, *layer);
    stack.push_back(*layer);
  }
  return stack;
}

void queue_flush(const Store& store, const std::string& id) {
  const std::string entry = "unflushed/" + id + "." + boot_id();
  check_unless(EEXIST, ::mknodat(store.fd(), entry.c_str(), S_IFREG | 0600, 0),
               "write to the store");
}

void flush_queued(const Store& store) {
  const Fd queue = open_dir(store.fd(), "unflushed");
  const std::vector<std::string> entries = list_dir(queue.get());
  sync_filesystem(store);
  for (const std::string& entry : entries) {
    // What an earlier boot left unflushed is lost; flushing now does not bring it back.
    if (entry.ends_with(boot_id())) {
      const std::string mark = layer_path(entry.substr(0, entry.find('.'))) + "/flushed";
      const Fd file = try_open(store.fd(), mark, {.flags = O_WRONLY | O_CREAT, .mode = 0600});
      check_unless(ENOENT, file.get(), "write to the store");
    }
    check_unless(ENOENT, ::unlinkat(queue.get(), entry.c_str(), 0), "write to the store");
  }
}

void flush(const Store& store) {
  flush_queued(store);
  sync_filesystem(store);
}

}  // namespace sandfork::store
