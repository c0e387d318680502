#include "base/sys/remove_tree.hpp"

#include <unistd.h>

#include <vector>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

/// A directory being emptied. Only the deepest is open, since a sandbox chooses the depth.
struct PendingDirectory {
  Stat identity;
  std::vector<std::string> left;
};

}  // namespace

bool remove_if_leaf(int dir, const std::string& name) {
  int result = ::unlinkat(dir, name.c_str(), 0);
  if (result < 0 && errno == EISDIR) result = ::unlinkat(dir, name.c_str(), AT_REMOVEDIR);
  if (result < 0 && errno == ENOENT) return true;
  return check_unless(ENOTEMPTY, result, "remove", name);
}

void remove_tree(int dir, const std::string& name) {
  Fd current = open_at(dir, ".", {.flags = O_PATH | O_DIRECTORY});
  std::vector<PendingDirectory> levels{{stat_of(current.get()), {name}}};
  for (;;) {
    std::vector<std::string>& left = levels.back().left;
    while (!left.empty() && remove_if_leaf(current.get(), left.back())) left.pop_back();
    if (!left.empty()) {
      current = open_dir(current.get(), left.back(), RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
      levels.push_back({stat_of(current.get()), list_dir(current.get())});
      continue;
    }
    levels.pop_back();
    if (levels.empty()) return;

    current = open_at(current.get(), "..", {.flags = O_PATH | O_DIRECTORY});
    PendingDirectory& parent = levels.back();
    if (!same_file(stat_of(current.get()), parent.identity)) {
      fail(ErrorCode::conflict,
           "part of " + quote(name) + " was moved while it was being removed; try again");
    }
    if (!remove_if_leaf(current.get(), parent.left.back())) {
      fail_errno("remove", parent.left.back(), ENOTEMPTY);
    }
    parent.left.pop_back();
  }
}

void empty_folder(int dir) {
  for (const std::string& name : list_dir(dir)) remove_tree(dir, name);
}

}  // namespace sandfork
