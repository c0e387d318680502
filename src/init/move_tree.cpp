#include "init/move_tree.hpp"

#include <unistd.h>

#include <cstdio>
#include <map>

#include "base/attributes.hpp"
#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/ids.hpp"
#include "base/remove_tree.hpp"
#include "base/tree_stream.hpp"

namespace sandfork::init {
namespace {

/// Makes new directories that hold hard links to the files of the old ones. Linking copies a file
/// into the writable layer, if it is not there yet, with all its attributes.
class Relinker {
 public:
  explicit Relinker(int to_dir) : to_dir_(to_dir) {}

  // NOLINTNEXTLINE(misc-no-recursion): bounded by kMaxTreeDepth.
  void relink(int from_dir, const std::string& name, const std::string& path, std::size_t depth) {
    if (depth == kMaxTreeDepth) fail_errno("move the deeply nested directory", name, ELOOP);
    const Fd from = open_dir(from_dir, name, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    check(::mkdirat(to_dir_, path.c_str(), 0700), "move the directory", name);
    for (const std::string& child : list_dir(from.get())) {
      const auto status = stat_at(from.get(), child);
      if (!status) continue;
      const std::string child_path = std::string(path).append("/").append(child);
      if (S_ISDIR(status->st_mode)) {
        relink(from.get(), child, child_path, depth + 1);
      } else {
        link(from.get(), child, *status, child_path);
      }
    }
    copy_attributes(from.get(), open_dir(to_dir_, path, RESOLVE_NO_SYMLINKS).get(), name);
  }

 private:
  void link(int from_dir, const std::string& name, const Stat& status, const std::string& path) {
    // Each name of a file would otherwise be copied up on its own, and they would part.
    if (status.st_nlink > 1) {
      const auto [first, is_first] = linked_.try_emplace({status.st_dev, status.st_ino}, path);
      if (!is_first) {
        check(::linkat(to_dir_, first->second.c_str(), to_dir_, path.c_str(), 0), "move", name);
        return;
      }
    }
    check(::linkat(from_dir, name.c_str(), to_dir_, path.c_str(), 0), "move", name);
  }

  int to_dir_;
  std::map<std::pair<dev_t, ino_t>, std::string> linked_;
};

}  // namespace

void move_tree(int from_dir, const std::string& from, int to_dir, const std::string& to) {
  const std::string temporary = random_id(".sandfork");
  const ScopeGuard clean_up([&] { remove_tree(to_dir, temporary); });
  Relinker(to_dir).relink(from_dir, from, temporary, 0);
  check(::renameat(to_dir, temporary.c_str(), to_dir, to.c_str()), "move a directory to", to);
  remove_tree(from_dir, from);
}

}  // namespace sandfork::init
