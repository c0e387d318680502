// Creates, links and deletes items, which are the store's layers, images, sandboxes and snapshots.
//
// An item is a folder named by its id. It is built in `drafts/`, published by a rename, and deleted
// by a rename into `trash/`. It holds layers through symlinks, and each such layer has a file
// `holders/ID` for it. A layer is deleted when `rmdir holders` succeeds, after which no holder can
// be added: so counting needs no lock, and costs the same however large the store is. A link is
// made before its holder and removed after it, so no crash leaves a holder without its link.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/sys/lock.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

/// The link to the item's top layer or, from a layer, to the layer below.
inline constexpr const char* kBase = "base";
/// The link to the layer from which a sandbox, or a snapshot's sandbox, was created.
inline constexpr const char* kOrigin = "origin";
/// The link to the layer of a sandbox's latest live snapshot.
inline constexpr const char* kLiveSnapshot = "captured";
/// The temporary name of a link that is being added or replaced.
inline constexpr const char* kNext = "next";
inline constexpr std::array kLinks{kBase, kOrigin, kLiveSnapshot, kNext};

// Each `item` is a path relative to the store. Only one process at a time may change an item.

std::optional<std::string> linked_layer(const Store& store, const std::string& item,
                                        const char* link = kBase);
/// A layer that has this file has lost files which the layer above it hides. See prune.hpp.
inline constexpr const char* kPrunedMark = "pruned";
bool is_pruned(const Store& store, const std::string& layer);
/// Only a new layer that hides what the layer above did may link to a pruned layer.
enum class IfPruned { refuse, accept };

/// Links the item to a layer and makes it a holder. Returns false if the layer has been deleted. A
/// pruned layer counts as deleted.
[[nodiscard]] bool add_link(const Store& store, const std::string& item, const char* link,
                            const std::string& layer, IfPruned policy = IfPruned::refuse);
/// Removes a link, if it exists, and moves its layer to the trash if nothing else holds it.
void drop_link(const Store& store, const std::string& item, const char* link);
/// Replaces `link` with the link `next` in one step, and drops the old link.
void promote_next(const Store& store, const std::string& item, const char* link);

/// Removes one holder of a layer, and moves it to the trash if that was the last.
void release_layer(const Store& store, const std::string& layer, const std::string& holder);

/// Moves a folder of the store to the trash, if it is still there. An item keeps its id as its
/// name. Any other folder needs a unique `name`, since the trash may hold an earlier folder of that
/// path.
void discard(const Store& store, const std::string& path, const std::string& name = {});

/// An item that no other process can see yet. It is discarded unless it is published. Its folder is
/// locked, so an unlocked draft is one that a crash left behind.
class Draft {
 public:
  Draft(const Store& store, std::string id);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  const std::string& id() const { return id_; }
  std::string path() const { return "drafts/" + id_; }
  int fd() const { return dir_.get(); }

  /// Hands over the lock, because a sandbox's folder stays locked after it is published.
  Lock take_lock() { return std::move(lock_.value()); }  // NOLINT(*-unchecked-optional-access)
  void publish(const std::string& folder) { publish_as(folder + "/" + id_); }
  void publish_as(const std::string& target);

 private:
  const Store* store_;
  std::string id_;
  Fd dir_;
  std::optional<Lock> lock_;
  bool published_ = false;
};

/// Moves the drafts of dead processes to the trash, and returns their ids.
std::vector<std::string> sweep_drafts(const Store& store);

}  // namespace sandfork::store
