#include "local/snapshotter/manifest.hpp"

#include <ranges>
#include <utility>

#include <climits>

#include "base/errors.hpp"
#include "local/common/store/layer_view.hpp"

namespace sandfork::snapshotter {
namespace {

/// Returns the names that lead from the root to a directory, with the last first.
std::vector<const std::string*> names_up_from(const Directory* dir) {
  std::vector<const std::string*> names;
  for (; dir->parent != nullptr; dir = dir->parent) names.push_back(&dir->name);
  return names;
}

}  // namespace

void Directory::mark_dirty() const {
  for (const Directory* dir = this; dir->parent != nullptr; dir = dir->parent)
    dir->parent->dirty.insert(dir->name);
}

void Directory::mark_dirty(std::string entry) {
  dirty.insert(std::move(entry));
  mark_dirty();
}

std::string Directory::path_of(const std::string& entry) const {
  std::string path;
  const auto names = names_up_from(this);
  for (const std::string* step : std::views::reverse(names)) path.append(*step).append("/");
  return path + entry;
}

Fd Directory::open_below(int root) const {
  constexpr OpenHow kHow{O_RDONLY | O_DIRECTORY, 0, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};
  auto names = names_up_from(this);
  Fd dir;
  do {  // One call takes only so long a path.
    std::string path = ".";
    for (; !names.empty() && path.size() + NAME_MAX + 2 < PATH_MAX; names.pop_back())
      path.append("/").append(*names.back());
    Fd inner = try_open(dir ? dir.get() : root, path, kHow);
    // EXDEV means that a directory on the path was moved during the call.
    if (!inner && errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != EXDEV)
      fail_errno("open", path);
    dir = std::move(inner);
  } while (dir && !names.empty());
  return dir;
}

std::optional<Stat> File::status_in(int dir) const {
  const auto status = dir < 0 ? std::nullopt : stat_at(dir, links[0].name());
  const bool is_the_same = status && status->st_ino == inode &&
                           (status->st_mode & S_IFMT) == links[0].entry->second.type;
  return is_the_same ? status : std::nullopt;
}

Fd File::open_in(int dir, Stat* status) const {
  if (dir < 0) return {};
  Fd opened = store::try_open_entry(dir, links[0].name());
  if (!opened) {
    const int error = errno;
    if (error != ENOENT && status_in(dir)) fail_errno("open", links[0].name(), error);
    return {};
  }
  const Stat found = stat_of(opened.get());
  if (status != nullptr) *status = found;
  return found.st_ino == inode && S_ISREG(found.st_mode) ? std::move(opened) : Fd();
}

void File::mark_dirty() const {
  for (const Link& link : links) link.parent->mark_dirty(link.name());
}

bool File::postpone() {
  if (std::exchange(due, Due::no) == Due::no) return false;
  ctime = 0;
  mark_dirty();
  return true;
}

void Manifest::mark_dirty(ino_t inode) const {
  if (const auto found = files.find(inode); found != files.end()) found->second.mark_dirty();
}

}  // namespace sandfork::snapshotter
