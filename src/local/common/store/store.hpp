// Creates and opens the store, which is the folder that holds images, sandboxes and snapshots.
// docs/internals/store.md describes its format.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/sys/fd.hpp"
#include "local/common/isolation/user_namespace.hpp"

namespace sandfork::store {

/// The folder of buildah's images and cache. A build holds an `flock` on it.
inline constexpr const char* kBuildsFolder = "builds";

class Store {
 public:
  /// Opens the store in `home`. If there is none, makes one for the ids that `choose_ids` returns.
  static Store open(const std::string& home, const std::function<IdRange()>& choose_ids);
  /// Takes over a store that another process opened.
  explicit Store(Fd dir, std::string home = {});

  int fd() const { return dir_.get(); }
  /// The path that `open` was given. It is empty in a process that took the store over.
  const std::string& home() const { return home_; }
  const IdRange& ids() const { return ids_; }

 private:
  Fd dir_;
  std::string home_;
  IdRange ids_;
};

/// Returns the names in a folder of the store, in no particular order.
std::vector<std::string> list_folder(const Store& store, const std::string& folder);
/// Returns no names if the folder is missing.
std::vector<std::string> list_if_there(const Store& store, const std::string& folder);

/// Makes or replaces a symlink in one step.
void replace_symlink(int dir, const std::string& name, const std::string& target);
/// Removes a file or a symlink of the store, if it exists.
void remove_if_there(int dir, const std::string& path);

/// Fails if the filesystem of this directory cannot hold an overlay's writable layer.
void require_usable_filesystem(int dir, const std::string& path);

}  // namespace sandfork::store
