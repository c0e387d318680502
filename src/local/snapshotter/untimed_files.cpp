#include "local/snapshotter/untimed_files.hpp"

#include <linux/magic.h>
#include <sys/fsuid.h>
#include <sys/vfs.h>

#include <csignal>
#include <future>

#include "base/errors.hpp"
#include "base/sys/file_stamp.hpp"
#include "local/common/store/layer_view.hpp"
#include "local/snapshotter/file_versions.hpp"
#include "local/snapshotter/protocol.hpp"

namespace sandfork::snapshotter {
namespace {

/// A direct write has landed or failed after this long.
constexpr std::chrono::nanoseconds kLongestWrite = 60s;

/// On tmpfs, a write through a mapping never sets a time, even after unmapping.
bool is_on_tmpfs(int dir) {
  struct statfs status{};
  check(::fstatfs(dir, &status), "inspect the store's filesystem");
  return status.f_type == TMPFS_MAGIC;
}

Fd open_in_upper(const File& file, int upper) {
  return file.open_in(file.links[0].parent->open_below(upper).get());
}

/// Makes the file's pages clean, so that the next write through a mapping sets the ctime.
bool flush_pages(const Fd& file) {
  constexpr unsigned kAll =
      SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
  return file && ::sync_file_range(file.get(), 0, 0, kAll) == 0;
}

/// A write in flight keeps its file open, even if no process has it any more. The kernel tells that
/// only by refusing a lease, which only the file's owner may ask for.
bool may_have_writers(const Fd& file) {
  if (!file) return true;
  const int before = ::setfsuid(stat_of(file.get()).st_uid);
  const bool is_leased = ::fcntl(file.get(), F_SETLEASE, F_RDLCK) == 0;
  if (is_leased) ::fcntl(file.get(), F_SETLEASE, F_UNLCK);
  ::setfsuid(static_cast<uid_t>(before));
  return !is_leased;
}

void mark_writes_in_flight(std::span<File* const> files, int upper) {
  std::signal(SIGIO, SIG_IGN);  // The kernel sends this if a file is opened during its lease.
  const std::int64_t landed = file_clock() - kLongestWrite.count();
  for (File* file : files) {
    if (!file->is_regular() || file->ctime < landed ||
        !may_have_writers(open_in_upper(*file, upper)))
      continue;
    file->is_untimed = true;
    file->mark_dirty();
  }
}

}  // namespace

void mark_untimed_files(std::span<File* const> files, int upper, const Writers& writers) {
  const bool has_no_times = is_on_tmpfs(upper);
  for (File* file : files) {
    // A large file that is mapped would have to be compared in every pass, unless it is flushed.
    const auto flushes = [&] {
      return writers.may_flush && file->size >= kLargeFile &&
             flush_pages(open_in_upper(*file, upper));
    };
    file->is_untimed = file->is_regular() &&
                       (has_no_times || (writers.mapped.contains(file->inode) && !flushes()));
  }
  // The main thread must keep its ids, or it would no longer be killed when the keeper ends.
  if (writers.has_async_io)
    std::async(std::launch::async, mark_writes_in_flight, files, upper).get();
}

}  // namespace sandfork::snapshotter
