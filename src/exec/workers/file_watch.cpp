#include "exec/workers/file_watch.hpp"

#include <sys/inotify.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <map>
#include <utility>

#include "base/errors.hpp"
#include "base/sys/files.hpp"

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

class Watches {
 public:
  Watches(Channel& client, const FileRequest& request, const OwnNames& own_names)
      : client_(&client),
        own_names_(&own_names),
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

  /// A folder is empty for the root, and otherwise ends with `/`. What is in a new one came before
  /// its watch, so it is reported here.
  void add_tree(const std::string& top, bool is_new) {
    for (std::vector<std::string> folders{top}; !folders.empty();) {
      const std::string folder = std::move(folders.back());
      folders.pop_back();
      const Fd dir = try_open(AT_FDCWD, root_ + folder, {.flags = O_DIRECTORY});
      if (!dir && (errno == ENOENT || errno == ENOTDIR)) continue;
      check(dir.get(), "watch", root_ + folder);
      const int watch = ::inotify_add_watch(fd(), proc_path(dir.get()).c_str(), kWanted);
      if (watch < 0 && errno == ENOSPC)
        fail(ErrorCode::exhausted, "there are more folders to watch than inotify's limit allows");
      folders_[check(watch, "watch", root_ + folder)] = folder;
      if (!is_recursive_) return;
      for (const std::string& name : list_dir(dir.get())) {
        if (is_new && !own_names_->has(name)) report(Kind::created, folder + name);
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
      fail(ErrorCode::exhausted, "changes came faster than they were read, and some were lost");
    }
    if (!folders_.contains(event.wd)) return;
    const std::string path = folders_.at(event.wd) + name;
    if ((event.mask & IN_IGNORED) != 0) folders_.erase(event.wd);
    if (path.empty() && (event.mask & kEnds) != 0) {
      report((event.mask & IN_DELETE_SELF) != 0 ? Kind::removed : Kind::moved_away, ".");
      drop_tree("");
    }
    if (name.empty()) return;
    if (own_names_->has(name)) {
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
  const OwnNames* own_names_;
  std::string root_;
  bool is_recursive_;
  Fd inotify_;
  std::map<int, std::string> folders_;
  /// Of the rename with which a write of ours is taking a file's place.
  std::uint32_t replacement_ = 0;
  FileEvents batch_;
};

}  // namespace

void watch_files(Channel& client, const FileRequest& request, const OwnNames& own_names) {
  Watches watches(client, request, own_names);
  client.send(Done{});
  for (;;) {
    std::array fds{pollfd{client.fd(), POLLIN, 0}, pollfd{watches.fd(), POLLIN, 0}};
    wait_for(fds);
    if (fds[0].revents != 0) return;
    watches.pass_on();
  }
}

}  // namespace sandfork::exec
