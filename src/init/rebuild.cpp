// The entries move one by one to a new directory, which then takes the old one's name. Each is in
// one of the two at every moment, and a journal names both, so a kill loses nothing.
#include "init/rebuild.hpp"

#include <unistd.h>

#include <array>
#include <cstdio>
#include <map>

#include "base/attributes.hpp"
#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/replacement.hpp"
#include "base/tree_stream.hpp"

namespace sandfork::init {
namespace {

constexpr std::uint64_t kSameMount = RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV;

void set_times(const Fd& dir, const Stat& status) {
  const std::array times{status.st_atim, status.st_mtim};
  check(::futimens(dir.get(), times.data()), "set the times of a directory");
}

/// Moves all that is in one directory into another, which it makes if it must, and removes the
/// first.
class Mover {
 public:
  /// `between_files` may throw to stop the work. It is told whether stopping would part two names
  /// of one file.
  explicit Mover(int to_parent, std::function<void(bool would_part_links)> between_files = {})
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
      if (!link_to_twin(from, to, name, *status, to_path)) {
        check_unless(ENOENT, rename_directly(from, name, to, name), "move", name);
      }
    } else if (rename_directly(from, name, to, name, RENAME_NOREPLACE) < 0 && errno != ENOENT) {
      if (errno != EXDEV && errno != EEXIST) fail_errno("move", name);
      merge(from, name, to, name, to_path, depth);
    }
  }
  // NOLINTEND(misc-no-recursion)

  /// Each name of a file would otherwise be copied up on its own, and they would part.
  bool link_to_twin(int from, int to, const std::string& name, const Stat& status,
                    const std::string& to_path) {
    if (status.st_nlink < 2) return false;
    const auto [twin, is_first] = moved_.try_emplace(status.st_ino, to_path);
    names_left_ += is_first ? static_cast<std::int64_t>(status.st_nlink) - 1 : -1;
    if (is_first || ::linkat(top_, twin->second.c_str(), to, name.c_str(), 0) < 0) return false;
    check_unless(ENOENT, ::unlinkat(from, name.c_str(), 0), "move", name);
    return true;
  }

  int top_;
  std::function<void(bool)> between_files_;
  std::map<ino_t, std::string> moved_;
  /// How many names of the files in `moved_` have not been met.
  std::int64_t names_left_ = 0;
};

/// A symlink in the root directory to PARENT/NEW/OLD, which is not a path but holds the three.
class Journal {
 public:
  explicit Journal(const std::string& name) : path_("/" + name) {}

  struct Entry {
    std::string parent;
    std::string temporary;
    std::string name;
  };

  void open(const Entry& entry) const {
    const std::string text = entry.parent + "/" + entry.temporary + "/" + entry.name;
    keeping_root_times([&] { return ::symlink(text.c_str(), path_.c_str()); });
  }

  void close() const {
    keeping_root_times([&] { return ::unlink(path_.c_str()); });
  }

  std::optional<Entry> read() const {
    const auto text = read_link(AT_FDCWD, path_);
    if (!text) return std::nullopt;
    const auto [temporary_path, name] = split_path(*text);
    const auto [parent, temporary] = split_path(temporary_path);
    return Entry{parent, temporary, name};
  }

  void undo(const std::function<void(bool)>& between_files = {}) const {
    const auto entry = read();
    if (!entry) return;
    const auto& [parent_path, temporary, name] = *entry;
    if (stat_at(AT_FDCWD, parent_path + "/" + temporary)) {
      const Fd parent = open_dir(AT_FDCWD, parent_path, RESOLVE_NO_SYMLINKS);
      if (rename_directly(parent.get(), temporary, parent.get(), name, RENAME_NOREPLACE) < 0)
        Mover(parent.get(), between_files).run(parent.get(), temporary, name);
    }
    close();
  }

 private:
  /// The journal's coming and going is no change to the root directory.
  void keeping_root_times(const std::function<long()>& action) const {
    const Fd root = open_dir(AT_FDCWD, "/");
    const Stat before = stat_of(root.get());
    check(action(), "write", path_);
    set_times(root, before);
  }

  std::string path_;
};

/// A directory that spans layers has a link count of 1, and any change makes a read-only one span
/// them. On Btrfs every directory has that count, so it only rules out.
bool may_span_layers(const Fd& dir) {
  check(::fchown(dir.get(), static_cast<uid_t>(-1), static_cast<gid_t>(-1)), "touch a directory");
  return stat_of(dir.get()).st_nlink == 1;
}

}  // namespace

void move_entry_by_entry(int from_parent, const std::string& from, int to_parent,
                         const std::string& to) {
  Mover(to_parent).run(from_parent, from, to);
}

void make_renamable(int parent, const std::string& name, const OwnNames& own_names,
                    Standstill& standstill) {
  if (!may_span_layers(open_dir(parent, name, kSameMount))) return;
  // Another process could otherwise find a file missing, and make an empty one in its place.
  standstill.begin();
  const Journal journal(own_names.journal());
  const auto undo = [&] { journal.undo([&](bool) { standstill.attend(); }); };
  undo();
  const std::string temporary = own_names.new_directory();
  journal.open({read_link(AT_FDCWD, proc_path(parent)).value_or(""), temporary, name});
  ScopeGuard unless_finished(undo);

  if (!check_unless(EXDEV, rename_directly(parent, name, parent, temporary), "move", name)) {
    Mover(parent, [&](bool would_part_links) {
      standstill.attend();
      if (standstill.has_caller_died() && !would_part_links)
        fail(ErrorCode::cancelled, "the process that asked for the rename has ended");
    }).run(parent, name, temporary);
  }
  check(rename_directly(parent, temporary, parent, name), "move", name);
  unless_finished.dismiss();
  journal.close();
}

void undo_unfinished_rebuild(const OwnNames& own_names) { Journal(own_names.journal()).undo(); }

void undo_rebuild_of_old_version() {
  const Journal journal(".sandfork-rebuild");
  const auto entry = journal.read();
  if (!entry || !is_temporary_name(entry->temporary)) return;
  // Anything else with the journal's name is a user's.
  const auto status = stat_at(AT_FDCWD, entry->parent + "/" + entry->temporary);
  if (status && S_ISDIR(status->st_mode)) journal.undo();
}

}  // namespace sandfork::init
