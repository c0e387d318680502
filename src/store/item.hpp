// What layers, images, sandboxes and snapshots have in common.
//
// Each is a folder named by its id. It is built in `drafts/`, published by a rename, and deleted by
// a rename into `trash/`. Its symlink `base` names the layer it stands on, and that layer has a
// file `holders/ID` for it. A layer is deleted when `rmdir holders` succeeds, after which no holder
// can be added: so counting needs no lock, and costs the same however large the store is.
#pragma once

#include <optional>
#include <string>

#include "base/fd.hpp"
#include "store/store.hpp"

namespace sandfork::store {

/// The layer that the item at this path stands on.
std::optional<std::string> base_of(const Store& store, const std::string& path);

/// Lets go of a layer, and moves it to the trash if nothing else holds it. Can be repeated.
void release_layer(const Store& store, const std::string& layer, const std::string& holder);

/// Moves a folder of the store to the trash, if it is still there.
void discard(const Store& store, const std::string& path);

/// An item that nobody else can see yet. It is discarded unless it is published.
class Draft {
 public:
  Draft(const Store& store, std::string id);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  const std::string& id() const { return id_; }
  std::string path() const { return "drafts/" + id_; }
  int fd() const { return dir_.get(); }

  /// Returns false if the layer has been deleted.
  [[nodiscard]] bool stand_on(const std::string& layer);
  void publish(const std::string& folder);

 private:
  const Store* store_;
  std::string id_;
  Fd dir_;
  bool published_ = false;
};

}  // namespace sandfork::store
