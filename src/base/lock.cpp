#include "base/lock.hpp"

#include <sys/file.h>
#include <unistd.h>

#include "base/errors.hpp"
#include "base/files.hpp"

namespace sandfork {

Lock Lock::acquire(int dir, const std::string& path) {
  Fd file = open_at(dir, path);
  check(TEMP_FAILURE_RETRY(::flock(file.get(), LOCK_EX)), "lock", path);
  return Lock(std::move(file));
}

std::optional<Lock> Lock::try_acquire(int dir, const std::string& path) {
  Fd file = open_at(dir, path);
  if (!check_unless(EWOULDBLOCK, ::flock(file.get(), LOCK_EX | LOCK_NB), "lock", path)) {
    return std::nullopt;
  }
  return Lock(std::move(file));
}

// Closing is not enough: a child forked meanwhile shares the lock.
Lock::~Lock() {
  if (file_) ::flock(file_.get(), LOCK_UN);
}

}  // namespace sandfork
