#include "local/common/store/flush.hpp"

#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/errors.hpp"
#include "local/common/store/layer_view.hpp"

namespace sandfork::store {
namespace {

/// Each `fsync` waits for the disk, so beyond this many one `syncfs` is much cheaper.
constexpr std::size_t kMaxSingleFlushes = 400;

constexpr const char* kFlushing = "flush the store to disk";

/// The time of this file is when the next `syncfs` may begin.
constexpr const char* kNextSync = "synced";
constexpr Clock::duration kLongestPause = 5s;

/// A symlink cannot be flushed by itself. Returns whether flushing its directory does that too.
bool has_journal(int dir) {
  struct statfs status{};
  check(::fstatfs(dir, &status), "inspect the store's filesystem");
  if (status.f_type != EXT4_SUPER_MAGIC)
    return status.f_type == XFS_SUPER_MAGIC || std::cmp_equal(status.f_type, BTRFS_SUPER_MAGIC);
  const dev_t device = stat_of(dir).st_dev;
  const auto disk = read_link(AT_FDCWD, "/sys/dev/block/" + std::to_string(major(device)) + ":" +
                                            std::to_string(minor(device)));
  const std::string task =
      disk ? read_or_empty("/sys/fs/ext4/" + split_path(*disk).leaf + "/journal_task") : "";
  return !task.empty() && !task.starts_with("<none>");
}

}  // namespace

void sync_filesystem(const Store& store) {
  const Clock::time_point start = Clock::now();
  check(::syncfs(store.fd()), kFlushing);
  const std::chrono::nanoseconds next = std::chrono::system_clock::now().time_since_epoch() +
                                        std::min(9 * (Clock::now() - start), kLongestPause);
  const timespec time{next / 1s, (next % 1s).count()};
  // On a full disk, the next call may come too early.
  if (const Fd note = try_open(store.fd(), kNextSync, {O_WRONLY | O_CREAT, 0600}))
    ::futimens(note.get(), std::array{time, time}.data());
}

Clock::duration time_until_next_sync(const Store& store) {
  const timespec next = stat_at(store.fd(), kNextSync).value_or(Stat{}).st_mtim;
  const Clock::duration left = std::chrono::seconds(next.tv_sec) +
                               std::chrono::nanoseconds(next.tv_nsec) -
                               std::chrono::system_clock::now().time_since_epoch();
  // A longer time means that the clock was set back.
  return left > 0s && left <= kLongestPause ? left : Clock::duration::zero();
}

void Flush::add_names(const std::string& folder) {
  needs_syncfs_ |= ++entries_ > kMaxSingleFlushes;
  if (needs_syncfs_) return;
  if (Fd dir = open_if_exists(store_->fd(), folder)) files_.push_back(std::move(dir));
}

void Flush::add_tree(const std::string& folder) {
  needs_syncfs_ |= entries_ == 0 && !has_journal(store_->fd());
  // A merge may move the files meanwhile, and the caller may be outside the outer namespace.
  if (!needs_syncfs_ && !succeeds([&] { add_below(open_dir(store_->fd(), folder)); }))
    add_everything();
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by `kMaxSingleFlushes`.
void Flush::add_below(Fd dir) {
  const std::vector<std::string> names = list_dir(dir.get());
  entries_ += names.size();
  needs_syncfs_ |= entries_ > kMaxSingleFlushes;
  for (const std::string& name : names) {
    const auto status = needs_syncfs_ ? std::nullopt : stat_at(dir.get(), name);
    if (status && S_ISDIR(status->st_mode)) add_below(open_entry(dir.get(), name));
    if (status && S_ISREG(status->st_mode)) files_.push_back(open_entry(dir.get(), name));
  }
  files_.push_back(std::move(dir));
}

void Flush::run() const {
  if (needs_syncfs_) {
    sync_filesystem(*store_);
    return;
  }
  // Starting all the writes first lets one commit of the filesystem's journal serve them all.
  for (const Fd& file : files_) ::sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  for (const Fd& file : files_) check(::fsync(file.get()), kFlushing);
}

}  // namespace sandfork::store
