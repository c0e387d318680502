#include "environments/downloads.hpp"

#include <unistd.h>

#include "api/state.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/sys/remove_tree.hpp"
#include "environments/cache.hpp"

namespace sandfork::environments {
namespace {

// Each key has a folder, which is its lock and whose time is that of its last use.
constexpr const char* kWhole = "whole";
constexpr const char* kPartial = "partial";

}  // namespace

Downloads::Downloads(const Provider& provider)
    : path_(Internals::home_of(provider) / "downloads-1"),
      folder_(make_dirs(AT_FDCWD, path_, {.mode = 0700})) {}

Downloads::Held Downloads::hold(const std::string& key, const Make& make,
                                const TaskOptions& options) const {
  const std::string name = digits_of(digest_of(key)).substr(0, 40);
  const auto attempt = [&] {
    make_dirs(folder_.get(), name);
    return Lock::try_acquire(folder_.get(), name);
  };
  Lock lock = await(attempt, "Waiting for another process that is fetching the same", options);
  const int dir = lock.fd();
  if (!stat_at(dir, kWhole)) {
    empty_folder(dir);
    const ScopeGuard tidy([&] { remove_tree(dir, kPartial); });
    make(path_ / name / kPartial);
    check(::syncfs(dir), "write", path_.native());
    check(rename_directly(dir, kPartial, dir, kWhole), "write", path_.native());
  }
  check(::futimens(dir, nullptr), "touch", name);
  return {path_ / name / kWhole, std::move(lock)};
}

std::vector<Finding> Downloads::sweep() const {
  std::vector<Finding> removed;
  for (const std::string& name : list_dir(folder_.get())) {
    const auto lock = Lock::try_acquire(folder_.get(), name);
    if (!lock || !is_stale(stat_of(lock->fd()))) continue;
    // First, so that a crash leaves nothing that looks whole.
    rename_directly(lock->fd(), kWhole, lock->fd(), kPartial);
    remove_tree(folder_.get(), name);
    removed.push_back({name, "a download that is no longer used"});
  }
  return removed;
}

}  // namespace sandfork::environments
