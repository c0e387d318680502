// The reserve is given up in portions, because a process that is filling the disk takes all it can.
#include "local/common/store/disk_reserve.hpp"

#include <sys/statvfs.h>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/lock.hpp"
#include "base/sys/remove_tree.hpp"

namespace sandfork::store {
namespace {

constexpr const char* kReserveFolder = "reserve";
/// This file exists while no portion is missing.
constexpr const char* kReserveIsFull = "reserve/whole";

constexpr std::uint64_t kPortions = 8;
constexpr std::uint64_t kFilesInPortion = 32;
constexpr std::uint64_t kFileSize = std::uint64_t{8} << 10U;

struct FreeSpace {
  std::uint64_t bytes;
  std::uint64_t inodes;
};

/// This is about twice what a new layer and a mount take on ext4.
constexpr FreeSpace kNeeded{std::uint64_t{128} << 10U, 24};
constexpr FreeSpace kReserve{kPortions * kFilesInPortion * kFileSize, kPortions* kFilesInPortion};

FreeSpace free_space(const Store& store) {
  struct statvfs status{};
  check(::fstatvfs(store.fd(), &status), "inspect the store's filesystem");
  // Btrfs has no fixed number of inodes.
  return {status.f_bavail * status.f_frsize, status.f_files == 0 ? UINT64_MAX : status.f_favail};
}

std::string portion_path(std::uint64_t portion) {
  return std::string(kReserveFolder) + "/" + std::to_string(portion);
}

void fill_portion(const Store& store, std::uint64_t portion) {
  const Fd folder = make_dirs(store.fd(), portion_path(portion), {.mode = 0700});
  for (std::uint64_t number = 0; number < kFilesInPortion; ++number) {
    const Fd file = open_at(folder.get(), std::to_string(number), {O_RDWR | O_CREAT, 0600});
    if (const int error = ::posix_fallocate(file.get(), 0, kFileSize); error != 0)
      fail_errno("fill the store's reserve", {}, error);
  }
}

}  // namespace

bool has_free_space(const Store& store) {
  const FreeSpace space = free_space(store);
  if (space.inodes < kNeeded.inodes) return false;
  if (space.bytes >= kNeeded.bytes) return true;
  // Root can also use the filesystem's reserved blocks, which `f_bavail` leaves out.
  const Fd trial = try_open(store.fd(), ".", {O_TMPFILE | O_RDWR, 0600});
  return trial && ::posix_fallocate(trial.get(), 0, kNeeded.bytes) == 0;
}

void ensure_free_space(const Store& store) noexcept {
  best_effort([&] {
    if (has_free_space(store)) return;
    const Lock lock = Lock::acquire(store.fd(), kReserveFolder);
    for (std::uint64_t portion = 0; portion < kPortions && !has_free_space(store); ++portion) {
      remove_if_leaf(store.fd(), kReserveIsFull);
      remove_tree(store.fd(), portion_path(portion));
    }
  });
}

void fill_reserve(const Store& store) noexcept {
  best_effort([&] {
    if (stat_at(store.fd(), kReserveIsFull)) return;
    make_dirs(store.fd(), kReserveFolder, {.mode = 0700});
    const Lock lock = Lock::acquire(store.fd(), kReserveFolder);
    if (stat_at(store.fd(), kReserveIsFull)) return;  // Another process has just filled it.
    const FreeSpace space = free_space(store);
    if (space.bytes < 2 * kReserve.bytes || space.inodes < 2 * kReserve.inodes) return;
    for (std::uint64_t portion = 0; portion < kPortions; ++portion) fill_portion(store, portion);
    create_file(store.fd(), kReserveIsFull);
  });
}

}  // namespace sandfork::store
