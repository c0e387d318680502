#include "exec/workers/file_worker.hpp"

#include <sys/inotify.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <utility>

#include <climits>

#include "base/errors.hpp"
#include "base/ipc/tree_stream.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/attributes.hpp"
#include "base/sys/files.hpp"
#include "base/sys/remove_tree.hpp"
#include "base/text/strings.hpp"
#include "exec/workers/account.hpp"
#include "exec/workers/move_directory.hpp"
#include "exec/workers/protocol.hpp"

namespace sandfork::exec {
namespace {

using Kind = FileEvent::Kind;

constexpr std::uint32_t kAppears = IN_CREATE | IN_MOVED_TO;
constexpr std::array<std::pair<std::uint32_t, Kind>, 5> kKinds{{{kAppears, Kind::created},
                                                                {IN_MODIFY, Kind::written},
                                                                {IN_DELETE, Kind::removed},
                                                                {IN_MOVED_FROM, Kind::moved_away},
                                                                {IN_ATTRIB, Kind::attributes}}};
constexpr std::uint32_t kEnds = IN_DELETE_SELF | IN_MOVE_SELF;
constexpr std::uint32_t kWanted =
    kAppears | kEnds | IN_MODIFY | IN_DELETE | IN_MOVED_FROM | IN_ATTRIB | IN_ONLYDIR;

class DirectoryWatcher {
 public:
  DirectoryWatcher(Channel& client, const FileRequest& request, const ReservedNames& reserved_names)
      : client_(&client),
        reserved_names_(&reserved_names),
        root_(request.path + "/"),
        is_recursive_(request.recursive),
        inotify_(
            own(::inotify_init1(IN_CLOEXEC), "get an inotify instance to watch", request.path)) {
    open_dir(AT_FDCWD, request.path, RESOLVE_NO_MAGICLINKS);
    add_tree("", /*is_new=*/false);
  }

  int fd() const { return inotify_.get(); }

  void pass_on() {
    std::string buffer(std::size_t{64} << 10U, '\0');
    buffer.resize(read_some(fd(), buffer, "inotify"));
    for (std::size_t at = 0; at < buffer.size();) {
      inotify_event event{};
      std::memcpy(&event, &buffer[at], sizeof event);
      at += sizeof event;
      notice(event, event.len == 0 ? "" : &buffer[at]);
      at += event.len;
    }
    flush();
  }

 private:
  void flush() {
    if (!batch_.events.empty()) client_->send(std::exchange(batch_, {}));
  }

  void report(Kind kind, const std::string& path) {
    constexpr std::size_t kBatch = 1000;
    batch_.events.push_back({kind, path});
    if (batch_.events.size() == kBatch) flush();
  }

  /// Watches a folder, which is empty for the root and otherwise ends with `/`. The entries of a
  /// new folder were made before its watch began, so they are reported here.
  void add_tree(const std::string& top, bool is_new) {
    for (std::vector<std::string> folders{top}; !folders.empty();) {
      const std::string folder = std::move(folders.back());
      folders.pop_back();
      const Fd dir = try_open(AT_FDCWD, root_ + folder, {.flags = O_DIRECTORY});
      if (!dir && (errno == ENOENT || errno == ENOTDIR)) continue;
      check(dir.get(), "watch", root_ + folder);
      const int watch = ::inotify_add_watch(fd(), proc_path(dir.get()).c_str(), kWanted);
      if (watch < 0 && errno == ENOSPC)
        fail(ErrorCode::exhausted,
             "there are more folders to watch than inotify's limit allows; watch a smaller folder, "
             "or raise fs.inotify.max_user_watches");
      folders_[check(watch, "watch", root_ + folder)] = folder;
      if (!is_recursive_) return;
      for (const std::string& name : list_dir(dir.get())) {
        if (is_new && !reserved_names_->has(name)) report(Kind::created, folder + name);
        const auto status = stat_at(dir.get(), name);
        if (status && S_ISDIR(status->st_mode)) folders.push_back(folder + name + "/");
      }
    }
  }

  void drop_tree(const std::string& top) {
    std::erase_if(folders_, [&](const auto& each) {
      const bool is_below = each.second.starts_with(top);
      if (is_below) ::inotify_rm_watch(fd(), each.first);
      return is_below;
    });
  }

  void notice(const inotify_event& event, const std::string& name) {
    if ((event.mask & IN_Q_OVERFLOW) != 0) {
      flush();
      fail(ErrorCode::exhausted,
           "changes came faster than they were read, and some were lost; start a new watch");
    }
    if (!folders_.contains(event.wd)) return;
    const std::string path = folders_.at(event.wd) + name;
    if ((event.mask & IN_IGNORED) != 0) folders_.erase(event.wd);
    if (path.empty() && (event.mask & kEnds) != 0) {
      report((event.mask & IN_DELETE_SELF) != 0 ? Kind::removed : Kind::moved_away, ".");
      drop_tree("");
    }
    if (name.empty()) return;
    if (reserved_names_->has(name)) {
      if ((event.mask & IN_MOVED_FROM) != 0) replacement_ = event.cookie;
      return;
    }
    for (const auto& [mask, kind] : kKinds) {
      if ((event.mask & mask) != 0) report(kind, path);
    }
    const bool is_folder = (event.mask & IN_ISDIR) != 0;
    if (!is_folder && (event.mask & IN_MOVED_TO) != 0 && event.cookie == replacement_)
      report(Kind::written, path);
    if (!is_folder || !is_recursive_) return;
    if ((event.mask & IN_MOVED_FROM) != 0) drop_tree(path + "/");
    if ((event.mask & kAppears) != 0) add_tree(path + "/", /*is_new=*/true);
  }

  Channel* client_;
  const ReservedNames* reserved_names_;
  std::string root_;
  bool is_recursive_;
  Fd inotify_;
  std::map<int, std::string> folders_;
  /// The inotify cookie of the rename with which one of our writes is replacing a file.
  std::uint32_t replacement_ = 0;
  FileEvents batch_;
};

/// Says `Done` once it is watching, then sends `FileEvents` until the client hangs up.
void watch_files(Channel& client, const FileRequest& request, const ReservedNames& reserved_names) {
  DirectoryWatcher watcher(client, request, reserved_names);
  client.send(Done{});
  for (;;) {
    std::array fds{pollfd{client.fd(), POLLIN, 0}, pollfd{watcher.fd(), POLLIN, 0}};
    wait_for(fds);
    if (fds[0].revents != 0) return;
    watcher.pass_on();
  }
}

// Magic links such as `/proc/self/exe` could lead to files outside the sandbox's root.
constexpr std::uint64_t kResolve = RESOLVE_NO_MAGICLINKS;

NewDirs dirs_of(const std::string& user) {
  return {.owner = find_account(user).ids, .resolve = kResolve};
}

void send_content(Channel& client, const FileRequest& request) {
  const Fd file = open_regular(AT_FDCWD, request.path, kResolve);
  const auto require_within_limit = [&](std::uint64_t size) {
    if (size <= request.limit) return;
    fail(ErrorCode::exhausted,
         quote(request.path) + " is too large to read into memory; stream it or download it");
  };
  const auto size = static_cast<std::uint64_t>(stat_of(file.get()).st_size);
  require_within_limit(size);
  std::string buffer(std::clamp<std::uint64_t>(size, 4096, kChunkSize), '\0');
  std::uint64_t sent = 0;
  while (const std::size_t count = read_some(file.get(), buffer, request.path)) {
    require_within_limit(sent += count);
    client.send(Data{{buffer.data(), count}});
  }
}

/// Returns the file that a write to `path` reaches through symlinks, which need not exist yet.
std::string follow_symlinks(std::string path) {
  constexpr int kMaxLinks = 40;
  for (int followed = 0; followed <= kMaxLinks; ++followed) {
    const auto status = stat_at(AT_FDCWD, path);
    if (!status || !S_ISLNK(status->st_mode)) return path;
    const std::string target = read_link(AT_FDCWD, path).value_or(path);
    path = target.starts_with('/') ? target : split_path(path).parent.append("/").append(target);
  }
  fail_errno("open", path, ELOOP);
}

void receive_content(Channel& client, const FileRequest& request, const std::string& user,
                     const std::string& temporary) {
  const std::string path = follow_symlinks(request.path);
  const PathParts parts = split_path(path);
  if (path.ends_with('/') || !is_plain_name(parts.leaf)) {
    fail_errno("write", path, parts.leaf.size() > NAME_MAX ? ENAMETOOLONG : EISDIR);
  }
  const NewDirs dirs = dirs_of(user);
  const Fd dir = make_dirs(AT_FDCWD, parts.parent, dirs);
  const Fd old = stat_at(AT_FDCWD, path) ? open_regular(AT_FDCWD, path, kResolve) : Fd();

  Replacement replacement(dir.get(), parts.leaf, temporary);
  const Fd file = try_open(dir.get(), replacement.temporary(), {O_WRONLY | O_CREAT | O_EXCL, 0644});
  check(file.get(), "write", path);
  if (old) {
    copy_attributes(old.get(), file.get(), path);
  } else {
    const Owner owner = dirs.owner.value_or(Owner{});
    check(::fchown(file.get(), owner.uid, owner.gid), "set the owner of", path);
  }
  if (request.attributes) set_user_attributes(file.get(), *request.attributes, path);
  client.receive_each<Data>([&](const Data& data) { write_all(file.get(), data.bytes, path); });
  if (request.mode) check(::fchmod(file.get(), *request.mode), "set the mode of", path);
  check(::futimens(file.get(), nullptr), "set the time of", path);
  replacement.commit();
}

std::optional<FileEntry> describe(const std::string& path) {
  const auto status = stat_at(AT_FDCWD, path);
  if (!status) return std::nullopt;
  const std::string leaf = split_path(path).leaf;
  return FileEntry{
      .name = leaf,
      .mode = status->st_mode,
      .uid = status->st_uid,
      .gid = status->st_gid,
      .size = static_cast<std::uint64_t>(status->st_size),
      .modified_seconds = status->st_mtim.tv_sec,
      .modified_nanoseconds = static_cast<std::uint32_t>(status->st_mtim.tv_nsec),
      .link_target = S_ISLNK(status->st_mode) ? read_link(AT_FDCWD, path).value_or("") : "",
      .attributes = S_ISREG(status->st_mode) || S_ISDIR(status->st_mode)
                        ? read_user_attributes(path)
                        : Attributes()};
}

void send_listing(Channel& client, const std::string& path) {
  constexpr std::size_t kBatch = 1000;
  const Fd dir = open_dir(AT_FDCWD, path, kResolve);
  check(::fchdir(dir.get()), "enter", path);
  FileEntries batch;
  for (const std::string& name : list_dir(dir.get())) {
    auto entry = describe(name);
    if (!entry) continue;
    const bool may_be_large = !entry->attributes.empty();
    batch.entries.push_back(std::move(*entry));
    if (batch.entries.size() == kBatch || may_be_large) client.send(std::exchange(batch, {}));
  }
  client.queue(batch);
}

/// Refuses `/`, `.` and `..`, which name no entry that could be taken out of a directory.
PathParts entry_at(std::string_view action, const std::string& path) {
  PathParts parts = split_path(path);
  if (!is_plain_name(parts.leaf)) {
    fail_input("refusing to " + std::string(action) + " " + quote(path) +
               "; give a path that ends with a name, not `/`, `.` or `..`");
  }
  return parts;
}

void move(const FileRequest& request, const std::string& user) {
  const PathParts from = entry_at("move", request.path);
  const PathParts to = entry_at("replace", request.destination);
  if (!stat_at(AT_FDCWD, request.path)) fail_errno("move", request.path, ENOENT);
  const Fd from_dir = open_dir(AT_FDCWD, from.parent, kResolve);
  const Fd to_dir = make_dirs(AT_FDCWD, to.parent, dirs_of(user));
  const std::string action = "move " + quote(request.path) + " to";
  // Pass all six arguments, so that no stale `kDirectRename` in a register bypasses rename assist.
  const long result = ::syscall(SYS_renameat2, from_dir.get(), from.leaf.c_str(), to_dir.get(),
                                to.leaf.c_str(), 0, 0);
  if (check_unless(EXDEV, result, action, request.destination)) return;
  // Within one filesystem, EXDEV means that overlayfs cannot move a directory of a lower layer.
  if (stat_of(from_dir.get()).st_dev != stat_of(to_dir.get()).st_dev)
    fail_errno(action, request.destination, EXDEV);
  check_unless(ENOENT, ::unlinkat(to_dir.get(), to.leaf.c_str(), AT_REMOVEDIR), action,
               request.destination);
  move_entry_by_entry(from_dir.get(), from.leaf, to_dir.get(), to.leaf);
}

void remove(const FileRequest& request) {
  const PathParts parts = entry_at("remove", request.path);
  if (!stat_at(AT_FDCWD, parts.parent + "/" + parts.leaf)) return;
  const Fd dir = open_dir(AT_FDCWD, parts.parent, kResolve);
  if (request.recursive) {
    remove_tree(dir.get(), parts.leaf);
  } else if (!remove_if_leaf(dir.get(), parts.leaf)) {
    fail(ErrorCode::conflict,
         "the directory " + quote(request.path) + " is not empty; set `recursive` to remove it");
  }
}

}  // namespace

void serve_file_request(Channel& client, const std::string& sandbox_user,
                        const ReservedNames& reserved_names, const std::string& temporary) {
  using enum FileRequest::Operation;
  const auto request = client.expect<FileRequest>();
  const std::string& user = request.owner.empty() ? sandbox_user : request.owner;
  switch (request.operation) {
    case read: send_content(client, request); return;
    case write: receive_content(client, request, user, temporary); return;
    case list: send_listing(client, request.path); return;
    case stat:
      if (const auto entry = describe(request.path)) client.queue(FileEntries{{*entry}});
      return;
    case mkdir: make_dirs(AT_FDCWD, request.path, dirs_of(user)); return;
    case move: exec::move(request, user); return;
    case remove: exec::remove(request); return;
    case upload:
      receive_tree(client, follow_symlinks(request.path),
                   {.owner = find_account(user).ids, .trusted = true, .temporary = temporary});
      return;
    case download: send_tree(client, request.path, kResolve); return;
    case watch: watch_files(client, request, reserved_names); return;
  }
  wire::fail_malformed();
}

}  // namespace sandfork::exec
