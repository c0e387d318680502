#include "local/common/store/item.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "local/common/store/disk_reserve.hpp"

namespace sandfork::store {

std::optional<std::string> linked_layer(const Store& store, const std::string& item,
                                        const char* link) {
  return read_link(store.fd(), item + "/" + link);
}

bool is_pruned(const Store& store, const std::string& layer) {
  return stat_at(store.fd(), "layers/" + layer + "/" + kPrunedMark).has_value();
}

bool add_link(const Store& store, const std::string& item, const char* link,
              const std::string& layer, IfPruned policy) {
  check(::symlinkat(layer.c_str(), store.fd(), (item + "/" + link).c_str()), "write to the store");
  const std::string holder = "layers/" + layer + "/holders/" + split_path(item).leaf;
  const int result = ::mknodat(store.fd(), holder.c_str(), S_IFREG | 0600, 0);
  const bool is_held =
      (result < 0 && errno == EEXIST) || check_unless(ENOENT, result, "write to the store");
  // Pruning sets its mark before it counts the holders, so one of the two sees the other.
  return is_held && (policy == IfPruned::accept || !is_pruned(store, layer));
}

void drop_link(const Store& store, const std::string& item, const char* link) {
  const auto layer = linked_layer(store, item, link);
  if (!layer) return;
  const auto leads_there = [&](const char* other) {
    return linked_layer(store, item, other) == layer;
  };
  if (std::ranges::count_if(kLinks, leads_there) == 1)
    release_layer(store, *layer, split_path(item).leaf);
  check_unless(ENOENT, ::unlinkat(store.fd(), (item + "/" + link).c_str(), 0), "release", *layer);
}

void promote_next(const Store& store, const std::string& item, const char* link) {
  const unsigned flags = linked_layer(store, item, link) ? RENAME_EXCHANGE : 0;
  check(rename_directly(store.fd(), item + "/" + kNext, store.fd(), item + "/" + link, flags),
        "write to the store");
  // If this fails, the item's next change drops the old link.
  best_effort([&] { drop_link(store, item, kNext); });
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

void discard(const Store& store, const std::string& path, const std::string& name) {
  const std::string to = "trash/" + (name.empty() ? split_path(path).leaf : name);
  const auto move = [&] { return rename_directly(store.fd(), path, store.fd(), to); };
  int result = move();
  if (result < 0 && errno == ENOSPC) {  // The trash may need another block for the name.
    ensure_free_space(store);
    result = move();
  }
  check_unless(ENOENT, result, "delete", path);
}

Draft::Draft(const Store& store, std::string id) : store_(&store), id_(std::move(id)) {
  // Until the folder is locked, `sweep_drafts` in another process may remove it.
  while (!lock_) {
    check(::mkdirat(store.fd(), path().c_str(), 0700), "make the store's folder", path());
    dir_ = open_if_exists(store.fd(), path());
    if (!dir_) continue;
    Lock lock = Lock::acquire(fd(), ".");
    if (lock.is_at(store.fd(), path())) lock_.emplace(std::move(lock));
  }
}

Draft::~Draft() {
  if (!published_) best_effort([&] { discard(*store_, path()); });
}

void Draft::publish_as(const std::string& target) {
  check(::renameat(store_->fd(), path().c_str(), store_->fd(), target.c_str()), "publish", id_);
  published_ = true;
}

std::vector<std::string> sweep_drafts(const Store& store) {
  std::vector<std::string> swept;
  for (const std::string& id : list_folder(store, "drafts")) {
    const std::string path = "drafts/" + id;
    const auto lock = Lock::try_acquire(store.fd(), path);
    if (!lock) continue;
    if (::unlinkat(store.fd(), path.c_str(), AT_REMOVEDIR) < 0) discard(store, path);
    swept.push_back(id);
  }
  return swept;
}

}  // namespace sandfork::store
