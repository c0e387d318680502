#include "base/ipc/tree_stream.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include <sandfork/driver.hpp>

#include "base/errors.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/remove_tree.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

class TreeSender {
 public:
  TreeSender(Channel& channel, std::string top) : channel_(&channel), top_(std::move(top)) {}

  void send_top(std::uint64_t resolve) {
    const Fd top = open_at(AT_FDCWD, top_, {.flags = O_PATH, .resolve = resolve});
    const Stat status = stat_of(top.get());
    if (S_ISDIR(status.st_mode)) {
      send_directory(open_dir(top.get(), "."), entry_for("", status), "", 0);
    } else {
      send_file(open_regular(AT_FDCWD, top_, resolve), entry_for("", status), "");
    }
  }

  // NOLINTNEXTLINE(misc-no-recursion): bounded by the depth of the changes.
  void send_changes(const Fd& dir, const std::string& name, TreeEntry::Kind kind,
                    const std::vector<TreeChange>& changes, const std::string& path,
                    std::size_t depth) {
    TreeEntry entry = entry_for(name, stat_of(dir.get()));
    entry.kind = kind;
    channel_->send(entry);
    for (const TreeChange& change : changes) {
      const std::string inner = path + "/" + change.name;
      if (change.kind == TreeChange::Kind::remove) {
        channel_->send(TreeEntry{.kind = TreeEntry::Kind::removal, .name = change.name});
      } else if (change.kind == TreeChange::Kind::upload) {
        send_child(dir.get(), change.name, inner, depth + 1);
      } else {
        send_changes(open_dir(dir.get(), change.name, RESOLVE_NO_SYMLINKS), change.name,
                     change.kind == TreeChange::Kind::update ? TreeEntry::Kind::updated_directory
                                                             : TreeEntry::Kind::directory,
                     change.entries, inner, depth + 1);
      }
    }
    channel_->send(TreeEnd{});
  }

 private:
  static TreeEntry entry_for(const std::string& name, const Stat& status) {
    return {.name = name,
            .mode = status.st_mode & ALLPERMS,
            .modified_seconds = status.st_mtim.tv_sec,
            .modified_nanoseconds = status.st_mtim.tv_nsec,
            .size = status.st_size};
  }

  std::string shown(const std::string& path) const { return top_ + path; }

  // NOLINTBEGIN(misc-no-recursion): bounded by kMaxTreeDepth.
  void send_directory(const Fd& dir, TreeEntry entry, const std::string& path, std::size_t depth) {
    if (depth >= kMaxTreeDepth) {
      fail(ErrorCode::exhausted,
           quote(top_) + " is more than " + std::to_string(kMaxTreeDepth) + " directories deep");
    }
    entry.kind = TreeEntry::Kind::directory;
    channel_->send(entry);
    std::vector<std::string> names = list_dir(dir.get());
    std::ranges::sort(names);
    for (const std::string& name : names) {
      send_child(dir.get(), name, std::string(path).append("/").append(name), depth + 1);
    }
    channel_->send(TreeEnd{});
  }

  void send_child(int dir, const std::string& name, const std::string& path, std::size_t depth) {
    const auto status = stat_at(dir, name);
    if (!status || S_ISSOCK(status->st_mode)) return;
    TreeEntry entry = entry_for(name, *status);
    const auto open = [&](int flags) {
      Fd fd = try_open(dir, name, {.flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | flags});
      check(fd.get(), "open", shown(path));
      return fd;
    };
    switch (status->st_mode & S_IFMT) {
      case S_IFDIR: send_directory(open(O_DIRECTORY), entry, path, depth); return;
      case S_IFREG:
        if (const auto first = first_path(*status, path)) {
          entry.kind = TreeEntry::Kind::hard_link;
          entry.target = *first;
          break;
        }
        send_file(open(O_NOCTTY), entry, path);
        return;
      case S_IFLNK:
        entry.kind = TreeEntry::Kind::symlink;
        entry.target = read_link(dir, name).value_or("");
        break;
      case S_IFIFO: entry.kind = TreeEntry::Kind::fifo; break;
      default: fail_input("cannot copy the device " + quote(shown(path)));
    }
    channel_->send(entry);
  }
  // NOLINTEND(misc-no-recursion)

  /// Returns the path under which another hard link to this file has been sent, if one has.
  std::optional<std::string> first_path(const Stat& status, const std::string& path) {
    if (status.st_nlink < 2) return std::nullopt;
    const auto [known, is_first] = linked_.try_emplace({status.st_dev, status.st_ino}, path);
    return is_first ? std::nullopt : std::optional(known->second.substr(1));
  }

  void send_file(const Fd& file, const TreeEntry& entry, const std::string& path) {
    channel_->queue(entry);
    const Stat status = stat_of(file.get());
    const bool has_holes = status.st_blocks * S_BLKSIZE < status.st_size && status.st_size > kPage;
    for (off_t offset = 0;;) {
      auto length = static_cast<off_t>(buffer_.size());
      if (has_holes) {
        offset = ::lseek(file.get(), offset, SEEK_DATA);
        if (!check_unless(ENXIO, offset, "seek in", shown(path))) break;
        const off_t hole = check(::lseek(file.get(), offset, SEEK_HOLE), "seek in", shown(path));
        length = std::min(length, hole - offset);
      }
      const ssize_t count =
          check(::pread(file.get(), buffer_.data(), static_cast<std::size_t>(length), offset),
                "read", shown(path));
      if (count == 0) break;
      channel_->send(TreeExtent{offset, {buffer_.data(), static_cast<std::size_t>(count)}});
      offset += count;
    }
    channel_->send(TreeEnd{});
  }

  static constexpr off_t kPage = 4096;

  Channel* channel_;
  std::string top_;
  std::map<std::pair<dev_t, ino_t>, std::string> linked_;
  std::string buffer_ = std::string(kChunkSize, '\0');
};

struct EntryPath {
  int dir;
  std::string name;
  std::string shown;
  std::optional<Owner> owner{};
};

/// Never replaces a device or a directory. The path that the user named, which could be
/// /dev/stdout, is replaced only if it is a regular file.
void require_replaceable(const Stat& old, const EntryPath& where, std::size_t depth) {
  const bool is_copyable = S_ISLNK(old.st_mode) || S_ISFIFO(old.st_mode);
  if (S_ISREG(old.st_mode) || (is_copyable && depth > 0)) return;
  const char* kind = S_ISLNK(old.st_mode) ? "symlink" : "special file";
  fail(ErrorCode::conflict, std::string("cannot replace the ") +
                                (S_ISDIR(old.st_mode) ? "directory" : kind) + " " +
                                quote(where.shown) + " by a file");
}

/// Reads the umask from /proc, since `umask()` changes it, which other threads would notice.
mode_t own_umask() {
  const std::string status = read_or_empty("/proc/self/status");
  constexpr std::string_view kKey = "\nUmask:";
  return static_cast<mode_t>(
      std::stoul(status.substr(status.find(kKey) + kKey.size()), nullptr, 8));
}

std::array<timespec, 2> times_of(const TreeEntry& entry) {
  return {timespec{0, UTIME_OMIT}, timespec{entry.modified_seconds, entry.modified_nanoseconds}};
}

class TreeReceiver {
 public:
  TreeReceiver(Channel& channel, TreeRules rules) : channel_(&channel), rules_(std::move(rules)) {}

  // NOLINTBEGIN(misc-no-recursion): bounded by kMaxTreeDepth.
  void receive(const TreeEntry& entry, EntryPath where, std::size_t depth) {
    where.owner = rules_.owner;
    if (entry.kind > TreeEntry::Kind::fifo && (!rules_.trusted || depth == 0))
      wire::fail_malformed();
    if (entry.kind == TreeEntry::Kind::removal) {
      remove_tree(where.dir, where.name);
      return;
    }
    if (entry.kind == TreeEntry::Kind::directory ||
        entry.kind == TreeEntry::Kind::updated_directory) {
      receive_directory(entry, where, depth);
      return;
    }
    if (const auto old = stat_at(where.dir, where.name)) {
      require_replaceable(*old, where, depth);
      if (rules_.owner && S_ISREG(old->st_mode)) where.owner = {old->st_uid, old->st_gid};
    }
    Replacement replacement(where.dir, where.name,
                            rules_.temporary.empty() ? temporary_name() : rules_.temporary);
    switch (entry.kind) {
      case TreeEntry::Kind::file: receive_file(entry, where, replacement.temporary()); break;
      case TreeEntry::Kind::hard_link: make_hard_link(entry, where, replacement.temporary()); break;
      case TreeEntry::Kind::symlink: make_symlink(entry, where, replacement.temporary()); break;
      case TreeEntry::Kind::fifo: make_fifo(entry, where, replacement.temporary()); break;
      default: wire::fail_malformed();
    }
    replacement.commit();
  }

 private:
  void receive_directory(const TreeEntry& entry, const EntryPath& where, std::size_t depth) {
    if (depth == kMaxTreeDepth) wire::fail_malformed();
    const bool is_new = check_unless(EEXIST, ::mkdirat(where.dir, where.name.c_str(), 0700),
                                     "make the directory", where.shown);
    const std::uint64_t resolve = rules_.trusted ? RESOLVE_NO_MAGICLINKS : RESOLVE_NO_SYMLINKS;
    const Fd dir = try_open(where.dir, where.name, {O_RDONLY | O_DIRECTORY, 0, resolve});
    if (!dir && (errno == ENOTDIR || errno == ELOOP)) {
      fail(ErrorCode::conflict,
           "cannot copy a directory to " + quote(where.shown) + ": a file or symlink is there");
    }
    check(dir.get(), "open", where.shown);
    if (depth == 0) top_ = dir.get();

    for (Frame frame = channel_->receive(); !frame.is<TreeEnd>(); frame = channel_->receive()) {
      const auto child = frame.as<TreeEntry>();
      if (!is_plain_name(child.name)) wire::fail_malformed();
      receive(child, {dir.get(), child.name, where.shown + "/" + child.name}, depth + 1);
    }
    // A directory that was there keeps its owner and mode: it may be `/tmp`, or a home.
    if (is_new || entry.kind == TreeEntry::Kind::updated_directory) finish(dir, entry, where);
  }
  // NOLINTEND(misc-no-recursion)

  void receive_file(const TreeEntry& entry, const EntryPath& where, const char* temporary) {
    const Fd file = try_open(where.dir, temporary, {O_WRONLY | O_CREAT | O_EXCL, 0600});
    check(file.get(), "create", where.shown);
    off_t end = 0;
    for (Frame frame = channel_->receive(); !frame.is<TreeEnd>(); frame = channel_->receive()) {
      const auto extent = frame.as<TreeExtent>();
      if (extent.offset != end) {
        check(::lseek(file.get(), extent.offset, SEEK_SET), "seek in", where.shown);
      }
      write_all(file.get(), extent.bytes, where.shown);
      end = extent.offset + std::ssize(extent.bytes);
    }
    if (entry.size > end) check(::ftruncate(file.get(), entry.size), "extend", where.shown);
    finish(file, entry, where);
  }

  void make_hard_link(const TreeEntry& entry, const EntryPath& where, const char* temporary) const {
    const PathParts first = split_path(entry.target);
    if (top_ < 0 || !is_plain_name(first.leaf)) wire::fail_malformed();
    const std::uint64_t resolve =
        rules_.trusted ? RESOLVE_NO_MAGICLINKS : RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS;
    const Fd first_dir = open_at(top_, first.parent, {O_PATH | O_DIRECTORY, 0, resolve});
    check(::linkat(first_dir.get(), first.leaf.c_str(), where.dir, temporary, 0),
          "make the hard link", where.shown);
  }

  static void make_symlink(const TreeEntry& entry, const EntryPath& where, const char* temporary) {
    check(::symlinkat(entry.target.c_str(), where.dir, temporary), "make the symlink", where.shown);
    if (where.owner) {
      check(
          ::fchownat(where.dir, temporary, where.owner->uid, where.owner->gid, AT_SYMLINK_NOFOLLOW),
          "set the owner of", where.shown);
    }
    check(::utimensat(where.dir, temporary, times_of(entry).data(), AT_SYMLINK_NOFOLLOW),
          "set the time of", where.shown);
  }

  void make_fifo(const TreeEntry& entry, const EntryPath& where, const char* temporary) const {
    check(::mkfifoat(where.dir, temporary, 0600), "make the FIFO", where.shown);
    finish(open_at(where.dir, temporary, {O_RDONLY | O_NONBLOCK | O_NOFOLLOW}), entry, where);
  }

  void finish(const Fd& file, const TreeEntry& entry, const EntryPath& where) const {
    if (where.owner) {
      check(::fchown(file.get(), where.owner->uid, where.owner->gid), "set the owner of",
            where.shown);
    }
    check(::fchmod(file.get(), entry.mode & kept_mode_), "set the mode of", where.shown);
    check(::futimens(file.get(), times_of(entry).data()), "set the time of", where.shown);
  }

  Channel* channel_;
  TreeRules rules_;
  mode_t kept_mode_ = rules_.trusted ? ALLPERMS : (ACCESSPERMS | S_ISVTX) & ~own_umask();
  int top_ = -1;
};

}  // namespace

void send_tree(Channel& channel, const std::string& path, std::uint64_t resolve) {
  TreeSender(channel, path).send_top(resolve);
}

void send_tree_changes(Channel& channel, const std::string& path,
                       const std::vector<TreeChange>& changes) {
  TreeSender(channel, path)
      .send_changes(open_dir(AT_FDCWD, path), "", TreeEntry::Kind::directory, changes, "", 0);
}

void receive_tree(Channel& channel, const std::string& path, const TreeRules& rules) {
  const auto top = channel.expect<TreeEntry>();
  const PathParts parts = split_path(path);
  if (top.kind != TreeEntry::Kind::directory && path.ends_with('/')) {
    fail_errno("copy a file to", path, ENOTDIR);
  }
  const std::uint64_t resolve = rules.trusted ? RESOLVE_NO_MAGICLINKS : 0;
  const Fd parent = make_dirs(AT_FDCWD, parts.parent, {.owner = rules.owner, .resolve = resolve});
  TreeReceiver(channel, rules).receive(top, {parent.get(), parts.leaf, path}, 0);
}

}  // namespace sandfork
