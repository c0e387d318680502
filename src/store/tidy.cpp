#include "store/tidy.hpp"

#include <set>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/lock.hpp"
#include "base/remove_tree.hpp"
#include "store/item.hpp"
#include "store/layers.hpp"

namespace sandfork::store {
namespace {

class Trash {
 public:
  explicit Trash(const Store& store) : store_(&store), dir_(open_dir(store.fd(), "trash")) {}

  std::vector<std::string> pending() const {
    std::vector<std::string> ids = list_dir(dir_.get());
    std::erase_if(ids, [&](const std::string& id) { return stuck_.contains(id); });
    return ids;
  }

  void empty() {
    for (auto ids = pending(); !ids.empty(); ids = pending()) {
      for (const std::string& id : ids) remove(id);
    }
  }

 private:
  void remove(const std::string& id) {
    try {
      if (const auto base = base_of(*store_, "trash/" + id)) release_layer(*store_, *base, id);
      remove_tree(dir_.get(), id);
    } catch (const Error&) {
      stuck_.insert(id);  // It stays for the next attempt, and must not hold up the rest.
    }
  }

  const Store* store_;
  Fd dir_;
  std::set<std::string> stuck_;
};

/// Looks for work again after unlocking, since others leave theirs when they find the lock taken.
template <class HasWork, class Work>
void drain(const Store& store, const char* folder, const HasWork& has_work, const Work& work) {
  while (has_work()) {
    const auto lock = Lock::try_acquire(store.fd(), folder);
    if (!lock) return;
    work();
  }
}

}  // namespace

void empty_trash(const Store& store) {
  const Lock lock = Lock::acquire(store.fd(), "trash");
  Trash(store).empty();
}

void tidy(const Store& store) {
  Trash trash(store);
  drain(store, "trash", [&] { return !trash.pending().empty(); }, [&] { trash.empty(); });
  const Fd queue = open_dir(store.fd(), "unflushed");
  drain(
      store, "unflushed", [&] { return !list_dir(queue.get()).empty(); },
      [&] { flush_queued(store); });
}

}  // namespace sandfork::store
