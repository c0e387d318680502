#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/ipc/tree_stream.hpp"
#include "base/sys/replacement.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

/// Where an entry goes.
struct Place {
  int dir;
  std::string name;
  std::string shown;
  std::optional<Owner> owner{};
};

/// Not a device anywhere; and what the user names, such as /dev/stdout, only if it is a file.
void require_replaceable(const Stat& old, const Place& place, std::size_t depth) {
  const bool is_copyable = S_ISLNK(old.st_mode) || S_ISFIFO(old.st_mode);
  if (S_ISREG(old.st_mode) || (is_copyable && depth > 0)) return;
  const char* kind = S_ISLNK(old.st_mode) ? "symlink" : "special file";
  fail(ErrorCode::conflict, std::string("cannot replace the ") +
                                (S_ISDIR(old.st_mode) ? "directory" : kind) + " " +
                                quote(place.shown) + " by a file");
}

/// `umask` itself cannot ask without changing it, which other threads would notice.
mode_t own_umask() {
  const std::string status = read_file(AT_FDCWD, "/proc/self/status").value_or("");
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
  void receive(const TreeEntry& entry, Place place, std::size_t depth) {
    place.owner = rules_.owner;
    if (entry.kind == TreeEntry::Kind::directory) {
      receive_directory(entry, place, depth);
      return;
    }
    if (const auto old = stat_at(place.dir, place.name)) {
      require_replaceable(*old, place, depth);
      if (rules_.owner && S_ISREG(old->st_mode)) place.owner = {old->st_uid, old->st_gid};
    }
    Replacement replacement(place.dir, place.name,
                            rules_.temporary.empty() ? temporary_name() : rules_.temporary);
    switch (entry.kind) {
      case TreeEntry::Kind::file: receive_file(entry, place, replacement.temporary()); break;
      case TreeEntry::Kind::hard_link: make_hard_link(entry, place, replacement.temporary()); break;
      case TreeEntry::Kind::symlink: make_symlink(entry, place, replacement.temporary()); break;
      case TreeEntry::Kind::fifo: make_fifo(entry, place, replacement.temporary()); break;
      default: wire::fail_malformed();
    }
    replacement.commit();
  }

 private:
  void receive_directory(const TreeEntry& entry, const Place& place, std::size_t depth) {
    if (depth == kMaxTreeDepth) wire::fail_malformed();
    const bool is_new = check_unless(EEXIST, ::mkdirat(place.dir, place.name.c_str(), 0700),
                                     "make the directory", place.shown);
    const std::uint64_t resolve = rules_.trusted ? RESOLVE_NO_MAGICLINKS : RESOLVE_NO_SYMLINKS;
    const Fd dir = try_open(place.dir, place.name, {O_RDONLY | O_DIRECTORY, 0, resolve});
    if (!dir && (errno == ENOTDIR || errno == ELOOP)) {
      fail(ErrorCode::conflict,
           "cannot copy a directory to " + quote(place.shown) + ": a file or symlink is there");
    }
    check(dir.get(), "open", place.shown);
    if (depth == 0) top_ = dir.get();

    for (Frame frame = channel_->receive(); !frame.is<TreeEnd>(); frame = channel_->receive()) {
      const auto child = frame.as<TreeEntry>();
      if (!is_plain_name(child.name)) wire::fail_malformed();
      receive(child, {dir.get(), child.name, place.shown + "/" + child.name}, depth + 1);
    }
    // A directory that was there keeps its owner and mode: it may be `/tmp`, or a home.
    if (is_new) finish(dir, entry, place);
  }
  // NOLINTEND(misc-no-recursion)

  void receive_file(const TreeEntry& entry, const Place& place, const char* temporary) {
    const Fd file = try_open(place.dir, temporary, {O_WRONLY | O_CREAT | O_EXCL, 0600});
    check(file.get(), "create", place.shown);
    off_t end = 0;
    for (Frame frame = channel_->receive(); !frame.is<TreeEnd>(); frame = channel_->receive()) {
      const auto extent = frame.as<TreeExtent>();
      if (extent.offset != end) {
        check(::lseek(file.get(), extent.offset, SEEK_SET), "seek in", place.shown);
      }
      write_all(file.get(), extent.bytes, place.shown);
      end = extent.offset + std::ssize(extent.bytes);
    }
    if (entry.size > end) check(::ftruncate(file.get(), entry.size), "extend", place.shown);
    finish(file, entry, place);
  }

  void make_hard_link(const TreeEntry& entry, const Place& place, const char* temporary) const {
    const PathParts first = split_path(entry.target);
    if (top_ < 0 || !is_plain_name(first.leaf)) wire::fail_malformed();
    const std::uint64_t resolve =
        rules_.trusted ? RESOLVE_NO_MAGICLINKS : RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS;
    const Fd first_dir = open_at(top_, first.parent, {O_PATH | O_DIRECTORY, 0, resolve});
    check(::linkat(first_dir.get(), first.leaf.c_str(), place.dir, temporary, 0),
          "make the hard link", place.shown);
  }

  static void make_symlink(const TreeEntry& entry, const Place& place, const char* temporary) {
    check(::symlinkat(entry.target.c_str(), place.dir, temporary), "make the symlink", place.shown);
    if (place.owner) {
      check(
          ::fchownat(place.dir, temporary, place.owner->uid, place.owner->gid, AT_SYMLINK_NOFOLLOW),
          "set the owner of", place.shown);
    }
    check(::utimensat(place.dir, temporary, times_of(entry).data(), AT_SYMLINK_NOFOLLOW),
          "set the time of", place.shown);
  }

  void make_fifo(const TreeEntry& entry, const Place& place, const char* temporary) const {
    check(::mkfifoat(place.dir, temporary, 0600), "make the FIFO", place.shown);
    finish(open_at(place.dir, temporary, {O_RDONLY | O_NONBLOCK | O_NOFOLLOW}), entry, place);
  }

  void finish(const Fd& file, const TreeEntry& entry, const Place& place) const {
    if (place.owner) {
      check(::fchown(file.get(), place.owner->uid, place.owner->gid), "set the owner of",
            place.shown);
    }
    check(::fchmod(file.get(), entry.mode & kept_mode_), "set the mode of", place.shown);
    check(::futimens(file.get(), times_of(entry).data()), "set the time of", place.shown);
  }

  Channel* channel_;
  TreeRules rules_;
  mode_t kept_mode_ = rules_.trusted ? ALLPERMS : (ACCESSPERMS | S_ISVTX) & ~own_umask();
  int top_ = -1;
};

}  // namespace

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
