#include "store/item.hpp"

#include <unistd.h>

#include <cstdio>
#include <utility>

#include "base/errors.hpp"
#include "base/files.hpp"

namespace sandfork::store {

std::optional<std::string> base_of(const Store& store, const std::string& path) {
  return read_link(store.fd(), path + "/base");
}

void release_layer(const Store& store, const std::string& layer, const std::string& holder) {
  const std::string holders = "layers/" + layer + "/holders";
  check_unless(ENOENT, ::unlinkat(store.fd(), (holders + "/" + holder).c_str(), 0), "release",
               layer);
  const int result = ::unlinkat(store.fd(), holders.c_str(), AT_REMOVEDIR);
  if (result < 0 && errno == ENOTEMPTY) return;
  check_unless(ENOENT, result, "release", layer);
  discard(store, "layers/" + layer);
}

void discard(const Store& store, const std::string& path) {
  const std::string to = "trash/" + split_path(path).leaf;
  check_unless(ENOENT, ::renameat(store.fd(), path.c_str(), store.fd(), to.c_str()), "delete",
               path);
}

Draft::Draft(const Store& store, std::string id) : store_(&store), id_(std::move(id)) {
  check(::mkdirat(store.fd(), path().c_str(), 0700), "make the store's folder", path());
  dir_ = open_dir(store.fd(), path());
}

Draft::~Draft() {
  if (!published_) best_effort([&] { discard(*store_, path()); });
}

bool Draft::stand_on(const std::string& layer) {  // NOLINT(readability-make-member-function-const)
  // The link first: whoever deletes this draft then knows what to release.
  check(::symlinkat(layer.c_str(), fd(), "base"), "write to the store");
  const std::string holder = "layers/" + layer + "/holders/" + id_;
  const int result = ::mknodat(store_->fd(), holder.c_str(), S_IFREG | 0600, 0);
  if (result < 0 && errno == EEXIST) return true;
  return check_unless(ENOENT, result, "write to the store");
}

void Draft::publish(const std::string& folder) {
  check(::renameat(store_->fd(), path().c_str(), store_->fd(), (folder + "/" + id_).c_str()),
        "publish", id_);
  published_ = true;
}

}  // namespace sandfork::store
