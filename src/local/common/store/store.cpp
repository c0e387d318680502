#include "local/common/store/store.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <utility>

#include "api/records/records.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/log.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/sys/remove_tree.hpp"
#include "base/text/strings.hpp"
#include "local/common/store/disk_reserve.hpp"

namespace sandfork::store {
namespace {

constexpr const char* kStoreFolder = "store";
constexpr const char* kStoreRecord = "store.json";

/// Builds the store under a temporary name, so that other processes see all of it or none.
void create(int home, const IdRange& ids) {
  const std::string temporary = random_id(".store");
  // Only the owner may enter, because layers hold setuid programs that sandboxes made.
  check(::mkdirat(home, temporary.c_str(), 0700), "make the store");
  const ScopeGuard clean_up([&] { remove_tree(home, temporary); });
  const Fd dir = open_dir(home, temporary);
  for (const char* folder :
       {"layers", "images", "sandboxes", "snapshots", "names", "names/images", "names/sandboxes",
        "names/snapshots", "drafts", "trash", "retired", "unflushed"}) {
    check(::mkdirat(dir.get(), folder, 0700), "make the store's folder", folder);
  }
  create_file(dir.get(), kStoreRecord, records::to_text(records::StoreRecord{ids}));
  check(::fsync(open_at(dir.get(), kStoreRecord).get()), "flush", kStoreRecord);
  fill_reserve(Store(duplicate(dir.get())));
  check_unless(ENOTEMPTY, ::renameat(home, temporary.c_str(), home, kStoreFolder),
               "make the store");
}

}  // namespace

std::vector<std::string> list_folder(const Store& store, const std::string& folder) {
  return list_dir(open_dir(store.fd(), folder).get());
}

std::vector<std::string> list_if_there(const Store& store, const std::string& folder) {
  const Fd dir = open_if_exists(store.fd(), folder);
  return dir ? list_dir(dir.get()) : std::vector<std::string>();
}

void replace_symlink(int dir, const std::string& name, const std::string& target) {
  Replacement link(dir, name);
  check(::symlinkat(target.c_str(), dir, link.temporary()), "write to the store");
  link.commit();
}

void remove_if_there(int dir, const std::string& path) {
  check_unless(ENOENT, ::unlinkat(dir, path.c_str(), 0), "write to the store");
}

void require_usable_filesystem(int dir, const std::string& path) {
  constexpr std::array<std::pair<unsigned long, const char*>, 7> kUnusable{{
      {OVERLAYFS_SUPER_MAGIC, "overlayfs"},
      {NFS_SUPER_MAGIC, "NFS"},
      {FUSE_SUPER_MAGIC, "FUSE"},
      {V9FS_MAGIC, "9p"},
      {SMB2_SUPER_MAGIC, "SMB"},
      {MSDOS_SUPER_MAGIC, "FAT"},
      {ECRYPTFS_SUPER_MAGIC, "eCryptfs"},
  }};
  struct statfs status{};
  check(::fstatfs(dir, &status), "inspect the filesystem of", path);
  for (const auto& [magic, name] : kUnusable) {
    if (std::cmp_not_equal(status.f_type, magic)) continue;
    fail(ErrorCode::unsupported,
         quote(path) + " is on " + name +
             ", which cannot hold an overlay; set SANDFORK_HOME to a folder on ext4, XFS or Btrfs");
  }
}

Store Store::open(const std::string& home, const std::function<IdRange()>& choose_ids) {
  const std::string path = home + "/" + kStoreFolder;
  if (!stat_at(AT_FDCWD, path)) {
    const IdRange ids = choose_ids();
    const Fd dir = make_dirs(AT_FDCWD, home, {.mode = 0700});
    require_usable_filesystem(dir.get(), home);
    create(dir.get(), ids);
  }
  Fd dir = open_dir(AT_FDCWD, path);
  if (stat_of(dir.get()).st_uid != ::geteuid()) {
    fail(ErrorCode::permission,
         quote(path) + " belongs to another user; set SANDFORK_HOME to a folder of your own");
  }
  if (!stat_at(dir.get(), kStoreRecord)) {
    fail_input(quote(path) + " is not a sandfork store; set SANDFORK_HOME to another folder");
  }
  log_to_store(home);
  return Store(std::move(dir), home);
}

Store::Store(Fd dir, std::string home)
    : dir_(std::move(dir)),
      home_(std::move(home)),
      ids_(records::from_text<records::StoreRecord>(read_file(fd(), kStoreRecord).value_or(""),
                                                    "the store")
               .ids) {}

}  // namespace sandfork::store
