// Makes, seals and opens layers. A layer is one folder of an overlay, which one sandbox writes and
// then seals. From then on, what it shows together with the layers below it never changes, as long
// as a snapshot or a sandbox can see it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/sys/lock.hpp"
#include "local/common/store/item.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

/// A layer that is being made. It needs the outer namespace, because sandbox ids own its files.
class LayerDraft {
 public:
  explicit LayerDraft(const Store& store);

  const std::string& id() const { return draft_.id(); }
  std::string path() const { return draft_.path(); }
  int folder() const { return draft_.fd(); }
  int tree() const { return tree_.get(); }

  /// Puts this layer on top of `base`. Fails with `not_found` if `base` has been deleted.
  void set_base(const std::string& base, IfPruned policy = IfPruned::refuse) const;
  /// Gives the root directory the attributes of the one below, as a writable layer needs.
  void inherit_root() const;
  /// Publishes the layer, and makes it the target of the item's `link`.
  void publish(const std::string& item, const char* link);

 private:
  const Store* store_;
  Draft draft_;
  Fd tree_;
};

/// A layer of an OCI image has this file, with the digests of its blob and of those below it.
inline constexpr const char* kBlobsFile = "blobs";
/// The folder of a layer's block deltas.
inline constexpr const char* kDeltasFolder = "deltas";
/// A sealed layer with this mark is on disk, and so are the layers below it.
inline constexpr const char* kFlushedMark = "flushed";

/// These return the paths of a layer's folder and of its files, relative to the store.
std::string layer_path(const std::string& layer);
std::string tree_path(const std::string& layer);

/// Returns the layer that the item's link names, and fails if the link is missing.
std::string require_layer(const Store& store, const std::string& item, const char* link = kBase);
/// Returns the item's origin layer. An imported snapshot has no history, and is its own origin.
std::string origin_of(const Store& store, const std::string& item);
[[noreturn]] void fail_missing_layer(const std::string& layer);

bool is_sealed(const Store& store, const std::string& layer);
/// Marks the layer as read-only. Nothing may write to it afterwards.
void seal_layer(const Store& store, const std::string& layer);
/// Makes the layer writable again, if only this item holds it and it is as the item sealed it. The
/// caller must know that nobody is about to add a holder.
void unseal_if_unshared(const Store& store, const std::string& layer, const std::string& item);

/// A shared lock on a layer's tree, which keeps the tree from being deleted while it is mounted or
/// read. A merge can give the layer another tree and another base, and so free the layers between.
struct Pin {
  std::string layer;
  Lock lock;
  /// The tree's path in the store. In a stack from `pin_stack`, the tree may be a full copy that
  /// lies just below the layer's own tree.
  std::string path = tree_path(layer);
  /// A lock that keeps the layer from being pruned.
  std::optional<Lock> kept_whole{};
};

/// The layers of a sandbox or snapshot at one moment, with the topmost first.
using Stack = std::vector<Pin>;

// Some item must hold the layer that is passed to these two functions.

Pin pin_tree(const Store& store, const std::string& layer);
/// The trees show an older version of each file that has a block delta. To read the content of
/// files, use `pin_stack` in full_copies.hpp.
Stack pin_trees(const Store& store, const std::string& top);

/// Whether each tree is still at its path, so that no merge has replaced it.
bool is_current(const Store& store, std::span<const Pin> stack);

/// Returns the layer that shows the OCI layers with this chain id. The index of chain ids holds no
/// layer, so that layer may have been deleted.
std::optional<std::string> find_chain(const Store& store, const std::string& digits);
/// Adds a layer to that index. The layer's files must be on disk.
void note_chain(const Store& store, const std::string& digits, const std::string& layer);
/// Removes the chain ids whose layers have gone.
void sweep_chains(const Store& store);

}  // namespace sandfork::store
