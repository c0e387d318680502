// What layers, images, sandboxes and snapshots have in common.
//
// Each is a folder named by its id. It is built in `drafts/`, published by a rename, and deleted by
// a rename into `trash/`. It holds layers through symlinks, and each such layer has a file
// `holders/ID` for it. A layer is deleted when `rmdir holders` succeeds, after which no holder can
// be added: so counting needs no lock, and costs the same however large the store is. A link is
// made before its holder and removed after it, so no crash leaves a holder that nothing explains.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "base/sys/lock.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

/// The layer that the item stands on.
inline constexpr const char* kBase = "base";
/// What a sandbox, or a snapshot's source, was created from.
inline constexpr const char* kOrigin = "origin";
/// The last copy of a sandbox's files that was taken while it ran.
inline constexpr const char* kCaptured = "captured";
/// A link on its way in or out.
inline constexpr const char* kNext = "next";
inline constexpr std::array kLinks{kBase, kOrigin, kCaptured, kNext};

// Items are named by their path from the store. Only one process at a time may change an item.

std::optional<std::string> linked_layer(const Store& store, const std::string& item,
                                        const char* link = kBase);
/// Returns false if the layer has been deleted.
[[nodiscard]] bool add_link(const Store& store, const std::string& item, const char* link,
                            const std::string& layer);
/// Moves the layer to the trash if nothing else holds it. Can be repeated.
void drop_link(const Store& store, const std::string& item, const char* link);
/// Makes `next` that link, in one step, and drops what that was.
void promote_next(const Store& store, const std::string& item, const char* link);

/// Removes one holder of a layer, and moves it to the trash if that was the last.
void release_layer(const Store& store, const std::string& layer, const std::string& holder);

/// Moves a folder of the store to the trash, if it is still there.
void discard(const Store& store, const std::string& path);

/// An item that nobody else can see yet. It is discarded unless it is published. Its folder is
/// locked, which is how a draft that a crash left behind is told apart.
class Draft {
 public:
  Draft(const Store& store, std::string id);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  const std::string& id() const { return id_; }
  std::string path() const { return "drafts/" + id_; }
  int fd() const { return dir_.get(); }

  /// For a sandbox, whose folder stays locked after it is published.
  Lock take_lock() { return std::move(lock_.value()); }  // NOLINT(*-unchecked-optional-access)
  void publish(const std::string& folder);

 private:
  const Store* store_;
  std::string id_;
  Fd dir_;
  std::optional<Lock> lock_;
  bool published_ = false;
};

/// Moves the drafts whose makers have died to the trash. Returns their ids.
std::vector<std::string> sweep_drafts(const Store& store);

}  // namespace sandfork::store
