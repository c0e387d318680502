// A layer is one folder of an overlay. It is written by one sandbox, then sealed for good.
#pragma once

#include <string>
#include <vector>

#include "store/item.hpp"

namespace sandfork::store {

/// A layer that is being made. It needs the outer namespace, since its files belong to sandboxes.
class LayerDraft {
 public:
  explicit LayerDraft(const Store& store);

  const std::string& id() const { return draft_.id(); }
  int tree() const { return tree_.get(); }

  /// Also takes over the attributes of the root directory. Returns false if `base` is deleted.
  [[nodiscard]] bool stand_on(const std::string& base);
  /// Publishes it as the base of `holder`, which takes it along if it is discarded.
  void publish_under(const Draft& holder);
  /// The caller must make the item with this id stand on the layer, or release it.
  void publish(const std::string& holder);

 private:
  const Store* store_;
  Draft draft_;
  Fd tree_;
};

/// The path of a layer's files, from the store.
std::string tree_path(const std::string& layer);

[[noreturn]] void fail_missing_layer(const std::string& layer);

bool is_sealed(const Store& store, const std::string& layer);

/// Nothing may write to the layer any more. Also queues it to be flushed.
void seal_layer(const Store& store, const std::string& layer);

/// `top` and all below it, the topmost first. Fails with `damaged` if one was sealed before the
/// machine last started but never flushed.
std::vector<std::string> layer_stack(const Store& store, const std::string& top);

/// Has the next `tidy` flush the store, for the sake of the item with this id.
void queue_flush(const Store& store, const std::string& id);

/// Writes everything to disk, then marks the layers that were queued as whole.
void flush_queued(const Store& store);

/// Returns when everything so far, those marks included, would survive a power cut.
void flush(const Store& store);

}  // namespace sandfork::store
