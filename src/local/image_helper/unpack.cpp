#include "local/image_helper/unpack.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <map>
#include <utility>

#include "base/errors.hpp"
#include "base/sys/attributes.hpp"
#include "base/sys/files.hpp"
#include "base/sys/remove_tree.hpp"
#include "base/text/strings.hpp"
#include "local/common/isolation/user_namespace.hpp"
#include "local/image_helper/layer_format.hpp"

namespace sandfork::images {
namespace {

constexpr std::uint64_t kInRoot = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS;
/// The paths of directories are held in memory, so their total length is limited.
constexpr std::size_t kMaxPathBytes = std::size_t{256} << 20U;

using Times = std::array<timespec, 2>;

Times times_of(archive_entry* entry) {
  const timespec modified{archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)};
  return {modified, modified};
}

void set_extended_attributes(archive_entry* entry, const Fd& file, const std::string& path) {
  const char* key = nullptr;
  const void* bytes = nullptr;
  std::size_t size = 0;
  archive_entry_xattr_reset(entry);
  while (archive_entry_xattr_next(entry, &key, &bytes, &size) == ARCHIVE_OK) {
    const auto value = attribute_for_layer(key, std::string(static_cast<const char*>(bytes), size));
    if (value)
      check(::fsetxattr(file.get(), key, value->data(), value->size(), 0), "set an attribute of",
            path);
  }
}

class Unpacker {
 public:
  Unpacker(ArchiveReader& tar, int root, UnpackTotals& totals)
      : tar_(&tar), root_(root), totals_(&totals) {}

  std::set<ino_t> run() {
    check(::fchown(root_, isolation::kSandboxRoot.uid, isolation::kSandboxRoot.gid),
          "own the image");
    while (archive_entry* entry = tar_->next_entry()) {
      count_entries(1);
      add(entry);
    }
    // Directories get their times last, because adding an entry to one changes its time.
    std::set<ino_t> described;
    for (const auto& [path, times] : directory_times_) {
      const Fd dir = try_open(root_, path, {O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0, kInRoot});
      if (!dir) continue;
      check(::futimens(dir.get(), times.data()), "set the time of", path);
      described.insert(stat_of(dir.get()).st_ino);
    }
    return described;
  }

 private:
  void count_entries(std::uint64_t count) {
    totals_->entries += count;
    if (totals_->entries > kMaxImageEntries) fail_input("it has more than 5,000,000 entries");
  }

  /// Parent directories that have no entry in the tar count towards the limit too.
  Fd open_or_make_parents(const std::string& path) {
    if (Fd dir = open_if_exists(root_, path, {O_PATH | O_DIRECTORY, 0, kInRoot})) return dir;
    count_entries(split(path, '/').size() - 1);
    return make_dirs(root_, path, {.owner = isolation::kSandboxRoot, .resolve = kInRoot});
  }

  /// Returns the path as `./a/b`, or as `.` for the root, and refuses one that has `..`.
  static std::string clean_path(const char* stored) {
    if (stored == nullptr) fail_input("an entry has no name");
    std::string path = ".";
    for (const std::string_view part : split(stored, '/')) {
      if (part == "..") fail_input("the path " + quote(stored) + " climbs out of it");
      if (!part.empty() && part != ".") path.append("/").append(part);
    }
    return path;
  }

  static Owner owner_of(archive_entry* entry, const std::string& path) {
    const auto to_outer = [&](la_int64_t id) {
      if (id < 0 || std::cmp_greater_equal(id, isolation::kIdCount)) {
        fail_input(quote(path) + " belongs to the id " + std::to_string(id) +
                   ", and a sandbox has only 0 to 65535");
      }
      return isolation::outer_id(static_cast<std::uint32_t>(id));
    };
    return {to_outer(archive_entry_uid(entry)), to_outer(archive_entry_gid(entry))};
  }

  void add(archive_entry* entry) {
    const mode_t type = archive_entry_filetype(entry);
    const char* linked = archive_entry_hardlink(entry);
    // A sandbox has its own /dev, and device 0:0 would be a whiteout.
    if (linked == nullptr && (type == AE_IFCHR || type == AE_IFBLK || type == AE_IFSOCK)) return;
    const bool is_directory = linked == nullptr && type == AE_IFDIR;
    const std::string path = clean_path(archive_entry_pathname(entry));
    if (path == "." && !is_directory) fail_input("its root is not a directory");
    if (linked != nullptr && clean_path(linked) == path) return;

    const auto [parent, name] = split_path(path);
    const Fd dir = open_or_make_parents(parent);
    // An entry replaces what is at its path, so nothing is ever written through a symlink.
    const auto old = stat_at(dir.get(), name);
    if (old && (!is_directory || !S_ISDIR(old->st_mode))) remove_tree(dir.get(), name);

    if (linked != nullptr) {
      add_hard_link(clean_path(linked), dir, name, path);
    } else if (type == AE_IFLNK) {
      add_symlink(entry, dir, name, path);
    } else if (is_directory) {
      check_unless(EEXIST, ::mkdirat(dir.get(), name.c_str(), 0700), "make the directory", path);
      set_attributes(entry, open_dir(dir.get(), name, RESOLVE_NO_SYMLINKS), path);
      path_bytes_ += path.size();
      if (path_bytes_ > kMaxPathBytes)
        fail_input("the paths of its directories add up to more than 256 MiB");
      directory_times_[path] = times_of(entry);
    } else if (type == AE_IFIFO) {
      check(::mkfifoat(dir.get(), name.c_str(), 0600), "make the FIFO", path);
      set_attributes(entry, open_at(dir.get(), name, {O_RDONLY | O_NONBLOCK | O_NOFOLLOW}), path);
    } else {
      const Fd file = open_at(dir.get(), name, {O_WRONLY | O_CREAT | O_EXCL, 0600});
      write_content(entry, file, path);
      set_attributes(entry, file, path);
    }
  }

  void add_hard_link(const std::string& first, const Fd& dir, const std::string& name,
                     const std::string& path) const {
    const PathParts parts = split_path(first);
    const Fd first_dir = try_open(root_, parts.parent, {O_PATH | O_DIRECTORY, 0, kInRoot});
    if (!first_dir || !stat_at(first_dir.get(), parts.leaf)) {
      fail_input(quote(path) + " is a hard link to " + quote(first) + ", which it lacks");
    }
    check(::linkat(first_dir.get(), parts.leaf.c_str(), dir.get(), name.c_str(), 0),
          "make the hard link", path);
  }

  static void add_symlink(archive_entry* entry, const Fd& dir, const std::string& name,
                          const std::string& path) {
    const char* target = archive_entry_symlink(entry);
    const Owner owner = owner_of(entry, path);
    check(::symlinkat(target != nullptr ? target : "", dir.get(), name.c_str()), "make the symlink",
          path);
    check(::fchownat(dir.get(), name.c_str(), owner.uid, owner.gid, AT_SYMLINK_NOFOLLOW),
          "set the owner of", path);
    check(::utimensat(dir.get(), name.c_str(), times_of(entry).data(), AT_SYMLINK_NOFOLLOW),
          "set the time of", path);
  }

  void write_content(archive_entry* entry, const Fd& file, const std::string& path) {
    const la_int64_t size = archive_entry_size(entry);
    if (size < 0 || static_cast<std::uint64_t>(size) > kMaxImageBytes - totals_->bytes) {
      fail_input("its files add up to more than 64 GiB");
    }
    totals_->bytes += static_cast<std::uint64_t>(size);
    off_t end = 0;
    while (const auto block = tar_->next_block()) {
      if (block->offset < end || block->offset > size - std::ssize(block->bytes)) {
        fail_input(quote(path) + " has data outside its size");
      }
      if (block->offset > end) check(::lseek(file.get(), block->offset, SEEK_SET), "seek in", path);
      write_all(file.get(), block->bytes, path);
      end = block->offset + std::ssize(block->bytes);
    }
    if (archive_entry_sparse_count(entry) > 0 || end < size) {
      check(::ftruncate(file.get(), size), "extend", path);
    }
  }

  static void set_attributes(archive_entry* entry, const Fd& file, const std::string& path) {
    const Owner owner = owner_of(entry, path);
    check(::fchown(file.get(), owner.uid, owner.gid), "set the owner of", path);
    drop_inherited_acls(file.get());
    set_extended_attributes(entry, file, path);
    check(::fchmod(file.get(), archive_entry_perm(entry) & ALLPERMS), "set the mode of", path);
    check(::futimens(file.get(), times_of(entry).data()), "set the time of", path);
  }

  ArchiveReader* tar_;
  int root_;
  UnpackTotals* totals_;
  std::size_t path_bytes_ = 0;
  std::map<std::string, Times> directory_times_;
};

}  // namespace

std::size_t HashingSource::operator()(std::span<char> buffer) {
  const std::size_t count = source_(buffer);
  hash_.add({buffer.data(), count});
  return count;
}

std::string HashingSource::finish() {
  std::string buffer(kChunkSize, '\0');
  while ((*this)(buffer) > 0) {
  }
  return hash_.finish();
}

std::set<ino_t> unpack(ArchiveReader& tar, int root, UnpackTotals& totals) {
  return Unpacker(tar, root, totals).run();
}

}  // namespace sandfork::images
