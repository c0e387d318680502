#include <unistd.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/errors.hpp"
#include "base/ipc/tree_stream.hpp"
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
    if (depth == kMaxTreeDepth) {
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
      default: fail(ErrorCode::invalid_input, "cannot copy the device " + quote(shown(path)));
    }
    channel_->send(entry);
  }
  // NOLINTEND(misc-no-recursion)

  /// The path under which this file was sent already, if it was.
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

}  // namespace

void send_tree(Channel& channel, const std::string& path, std::uint64_t resolve) {
  TreeSender(channel, path).send_top(resolve);
}

}  // namespace sandfork
