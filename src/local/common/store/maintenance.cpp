#include "local/common/store/maintenance.hpp"

#include <algorithm>
#include <ctime>
#include <map>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/remove_tree.hpp"
#include "local/common/store/abandoned.hpp"
#include "local/common/store/durability.hpp"
#include "local/common/store/item.hpp"
#include "local/common/store/leaked_resources.hpp"
#include "local/common/store/reserve.hpp"

namespace sandfork::store {
namespace {

class Trash {
 public:
  /// What was in use before may be free now.
  explicit Trash(const Store& store) : store_(&store) {
    for (const std::string& id : list_folder(store, "retired")) take_back_if_free(id);
  }

  std::vector<std::string> pending() const {
    std::vector<std::string> ids = list_folder(*store_, "trash");
    std::erase_if(ids, [&](const std::string& id) { return stuck_.contains(id); });
    return ids;
  }

  void empty() {
    for (auto ids = pending(); !ids.empty(); ids = pending()) {
      for (const std::string& id : ids) {
        try {
          remove(id);
        } catch (const Error& error) {
          stuck_[id] =
              error.what();  // It stays for the next attempt, and must not hold up the rest.
        }
      }
    }
  }

  std::vector<Finding> stuck() const {
    std::vector<Finding> findings;
    findings.reserve(stuck_.size());
    for (const auto& [id, reason] : stuck_) findings.push_back({id, reason});
    return findings;
  }

 private:
  void take_back_if_free(const std::string& id) const {
    const std::string path = "retired/" + id;
    if (Lock::try_acquire(store_->fd(), path + "/tree")) discard(*store_, path);
  }

  void remove(const std::string& id) const {
    const std::string path = "trash/" + id;
    const Fd folder = open_dir(store_->fd(), path);
    clear_remains(folder.get());
    for (const char* link : kLinks) drop_link(*store_, path, link);
    const auto unused = Lock::try_acquire(folder.get(), "tree");
    if (!unused && stat_at(folder.get(), "tree")) {
      check(rename_directly(store_->fd(), path, store_->fd(), "retired/" + id), "set aside", id);
      take_back_if_free(id);  // Its last user may have let go, and looked there, just before.
      return;
    }
    remove_tree(open_dir(store_->fd(), "trash").get(), id);
  }

  const Store* store_;
  std::map<std::string, std::string> stuck_;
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

bool is_older_than(const Store& store, const std::string& path, std::time_t seconds) {
  return std::abs(std::time(nullptr) - stat_at(store.fd(), path).value_or(Stat{}).st_mtim.tv_sec) >
         seconds;
}

/// It reads every sandbox's record, so it is done once a minute at most.
void discard_abandoned_now_and_then(const Store& store) {
  constexpr const char* kLastSweep = "swept";
  if (!is_older_than(store, kLastSweep, 60)) return;
  open_at(store.fd(), kLastSweep, {O_WRONLY | O_CREAT | O_TRUNC, 0600});
  discard_abandoned(store);
}

}  // namespace

std::vector<Finding> empty_trash(const Store& store) {
  const Lock lock = Lock::acquire(store.fd(), "trash");
  Trash trash(store);
  trash.empty();
  return trash.stuck();
}

void tidy(const Store& store) {
  // On a full disk these can fail, and emptying the trash is the cure.
  best_effort([&] {
    drain(
        store, "unflushed", [&] { return !list_folder(store, "unflushed").empty(); },
        [&] { flush_queued(store); });
  });
  best_effort([&] {
    sweep_drafts(store);
    discard_abandoned_now_and_then(store);
  });
  Trash trash(store);
  drain(store, "trash", [&] { return !trash.pending().empty(); }, [&] { trash.empty(); });
  fill_reserve(store);
}

bool needs_tidying(const Store& store) {
  // What is newer probably has a janitor on its way.
  return std::ranges::any_of(
      std::array{"drafts", "trash", "unflushed"}, [&](const std::string& folder) {
        if (!is_older_than(store, folder, 1)) return false;
        return std::ranges::any_of(list_folder(store, folder), [&](const std::string& id) {
          return Lock::try_acquire(store.fd(), folder == "drafts" ? folder + "/" + id : folder)
              .has_value();
        });
      });
}

}  // namespace sandfork::store
