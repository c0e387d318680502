#include "exec/workers/move_directory.hpp"

#include <unistd.h>

#include <cstdio>
#include <map>

#include "base/errors.hpp"
#include "base/ipc/tree_stream.hpp"
#include "base/sys/attributes.hpp"
#include "base/sys/files.hpp"

namespace sandfork::exec {
namespace {

constexpr std::uint64_t kSameMount = RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV;

class DirectoryMover {
 public:
  DirectoryMover(int to_parent, BetweenFiles between_files)
      : top_(to_parent), between_files_(std::move(between_files)) {}

  void run(int from_parent, const std::string& from, const std::string& to) {
    merge(from_parent, from, top_, to, to, 0);
  }

 private:
  // NOLINTBEGIN(misc-no-recursion): bounded by kMaxTreeDepth.
  void merge(int from_parent, const std::string& from_name, int to_parent,
             const std::string& to_name, const std::string& to_path, std::size_t depth) {
    if (depth == kMaxTreeDepth) fail_errno("move the deeply nested directory", from_name, ELOOP);
    const Fd from = open_dir(from_parent, from_name, kSameMount);
    const bool is_new =
        check_unless(EEXIST, ::mkdirat(to_parent, to_name.c_str(), 0700), "move", from_name);
    const Fd to = open_dir(to_parent, to_name, kSameMount);
    if (is_new) {
      drop_inherited_acls(to.get());
      copy_attributes(from.get(), to.get(), from_name);
    }
    const Stat times = stat_of(to.get());

    ScopeGuard keep_times([&] { set_times(is_new ? from : to, times); });
    for (const std::string& name : list_dir(from.get())) {
      if (between_files_) between_files_(names_left_ > 0);
      move(from.get(), to.get(), name, std::string(to_path).append("/").append(name), depth + 1);
    }
    keep_times.dismiss();
    set_times(to, times);
    check(::unlinkat(from_parent, from_name.c_str(), AT_REMOVEDIR), "move", from_name);
  }

  void move(int from, int to, const std::string& name, const std::string& to_path,
            std::size_t depth) {
    const auto status = stat_at(from, name);
    if (!status) return;
    if (!S_ISDIR(status->st_mode)) {
      if (!link_to_moved_file(from, to, name, *status, to_path)) {
        check_unless(ENOENT, rename_directly(from, name, to, name), "move", name);
      }
    } else if (rename_directly(from, name, to, name, RENAME_NOREPLACE) < 0 && errno != ENOENT) {
      if (errno != EXDEV && errno != EEXIST) fail_errno("move", name);
      merge(from, name, to, name, to_path, depth);
    }
  }
  // NOLINTEND(misc-no-recursion)

  /// Links a further name of a file that has already moved, and returns whether it did. Renaming
  /// would copy each name up on its own, and so split the hard links into separate files.
  bool link_to_moved_file(int from, int to, const std::string& name, const Stat& status,
                          const std::string& to_path) {
    if (status.st_nlink < 2) return false;
    const auto [first_name, is_first] = moved_.try_emplace(status.st_ino, to_path);
    names_left_ += is_first ? static_cast<std::int64_t>(status.st_nlink) - 1 : -1;
    if (is_first || ::linkat(top_, first_name->second.c_str(), to, name.c_str(), 0) < 0)
      return false;
    check_unless(ENOENT, ::unlinkat(from, name.c_str(), 0), "move", name);
    return true;
  }

  int top_;
  BetweenFiles between_files_;
  std::map<ino_t, std::string> moved_;
  /// How many hard links of the files in `moved_` have not been met yet.
  std::int64_t names_left_ = 0;
};

}  // namespace

void move_entry_by_entry(int from_parent, const std::string& from, int to_parent,
                         const std::string& to, const BetweenFiles& between_files) {
  DirectoryMover(to_parent, between_files).run(from_parent, from, to);
}

}  // namespace sandfork::exec
