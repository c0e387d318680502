// The reserve is in portions, since a process that is filling the disk takes whatever is given up.
#include "local/common/store/reserve.hpp"

#include <sys/statvfs.h>
#include <unistd.h>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/lock.hpp"
#include "base/sys/remove_tree.hpp"

namespace sandfork::store {
namespace {

constexpr const char* kFolder = "reserve";
/// This file is there while no portion is missing.
constexpr const char* kWhole = "reserve/whole";

constexpr std::uint64_t kPortions = 8;
constexpr std::uint64_t kFilesInPortion = 32;
constexpr std::uint64_t kFileSize = std::uint64_t{8} << 10U;

struct Room {
  std::uint64_t bytes;
  std::uint64_t inodes;
};

/// About twice what a new layer and a mount take on ext4.
constexpr Room kNeeded{std::uint64_t{128} << 10U, 24};
constexpr Room kReserve{kPortions * kFilesInPortion * kFileSize, kPortions* kFilesInPortion};

Room free_room(const Store& store) {
  struct statvfs status{};
  check(::fstatvfs(store.fd(), &status), "inspect the store's filesystem");
  // Btrfs has no fixed number of inodes.
  return {status.f_bavail * status.f_frsize, status.f_files == 0 ? UINT64_MAX : status.f_favail};
}

std::string portion_path(std::uint64_t portion) {
  return std::string(kFolder) + "/" + std::to_string(portion);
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

bool has_room(const Store& store) {
  const Room room = free_room(store);
  if (room.inodes < kNeeded.inodes) return false;
  if (room.bytes >= kNeeded.bytes) return true;
  // Root can also use the blocks that the filesystem keeps for it, which are not in that figure.
  const Fd trial = try_open(store.fd(), ".", {O_TMPFILE | O_RDWR, 0600});
  return trial && ::posix_fallocate(trial.get(), 0, kNeeded.bytes) == 0;
}

void make_room(const Store& store) noexcept {
  best_effort([&] {
    if (has_room(store)) return;
    const Lock lock = Lock::acquire(store.fd(), kFolder);
    for (std::uint64_t portion = 0; portion < kPortions && !has_room(store); ++portion) {
      remove_if_leaf(store.fd(), kWhole);
      remove_tree(store.fd(), portion_path(portion));
    }
  });
}

void fill_reserve(const Store& store) noexcept {
  best_effort([&] {
    if (stat_at(store.fd(), kWhole)) return;
    make_dirs(store.fd(), kFolder, {.mode = 0700});
    const Lock lock = Lock::acquire(store.fd(), kFolder);
    if (stat_at(store.fd(), kWhole)) return;  // Another process has just filled it.
    const Room room = free_room(store);
    if (room.bytes < 2 * kReserve.bytes || room.inodes < 2 * kReserve.inodes) return;
    for (std::uint64_t portion = 0; portion < kPortions; ++portion) fill_portion(store, portion);
    create_file(store.fd(), kWhole);
  });
}

}  // namespace sandfork::store
