// A layer is one folder of an overlay. It is written by one sandbox, then sealed. From then on what
// it shows, together with the layers below it, never changes.
#pragma once

#include <string>

#include "local/common/store/item.hpp"

namespace sandfork::store {

/// A layer that is being made. It needs the outer namespace, since its files belong to sandboxes.
class LayerDraft {
 public:
  explicit LayerDraft(const Store& store);

  const std::string& id() const { return draft_.id(); }
  std::string path() const { return draft_.path(); }
  int folder() const { return draft_.fd(); }
  int tree() const { return tree_.get(); }

  /// Fails with `not_found` if `base` has been deleted.
  void stand_on(const std::string& base) const;
  /// Gives the root directory the attributes of the one below, as a writable layer needs.
  void inherit_root() const;
  /// Publishes it as that link of an item.
  void publish(const std::string& item, const char* link);

 private:
  const Store* store_;
  Draft draft_;
  Fd tree_;
};

/// Paths from the store: of a layer, and of its files.
std::string layer_path(const std::string& layer);
std::string tree_path(const std::string& layer);

/// As `linked_layer`, for a link that the item must have.
std::string require_layer(const Store& store, const std::string& item, const char* link = kBase);
/// An imported snapshot has no history, and is its own origin.
std::string origin_of(const Store& store, const std::string& item);
[[noreturn]] void fail_missing_layer(const std::string& layer);

bool is_sealed(const Store& store, const std::string& layer);
/// Nothing may write to the layer any more.
void seal_layer(const Store& store, const std::string& layer);
/// Makes the layer writable again, if only this item holds it. The caller must know that nobody is
/// about to add a holder.
void unseal_if_unshared(const Store& store, const std::string& layer, const std::string& item);

}  // namespace sandfork::store
