#include "base/sys/lock.hpp"

#include <sys/file.h>
#include <unistd.h>

#include "base/errors.hpp"
#include "base/sys/files.hpp"

namespace sandfork {

Lock Lock::acquire(int dir, const std::string& path) {
  Fd file = open_at(dir, path);
  check(TEMP_FAILURE_RETRY(::flock(file.get(), LOCK_EX)), "lock", path);
  return Lock(std::move(file));
}

std::optional<Lock> Lock::attempt(int dir, const std::string& path, int kind) {
  Fd file = open_if_exists(dir, path);
  if (!file ||
      !check_unless(EWOULDBLOCK, TEMP_FAILURE_RETRY(::flock(file.get(), kind)), "lock", path)) {
    return std::nullopt;
  }
  Lock lock(std::move(file));
  if (!lock.is_at(dir, path)) return std::nullopt;
  return lock;
}

std::optional<Lock> Lock::share(int dir, const std::string& path) {
  return attempt(dir, path, LOCK_SH);
}

std::optional<Lock> Lock::try_acquire(int dir, const std::string& path) {
  return attempt(dir, path, LOCK_EX | LOCK_NB);
}

std::optional<Lock> Lock::try_share(int dir, const std::string& path) {
  return attempt(dir, path, LOCK_SH | LOCK_NB);
}

bool Lock::is_at(int dir, const std::string& path) const {
  const auto status = stat_at(dir, path);
  return status && same_file(*status, stat_of(fd()));
}

// Closing is not enough: a child forked meanwhile shares the lock.
Lock::~Lock() {
  if (file_) ::flock(file_.get(), LOCK_UN);
}

}  // namespace sandfork
