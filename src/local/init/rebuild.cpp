// The entries move one by one to a new directory, which then takes the old one's name. Each is in
// one of the two at every moment, and a journal names both, so a kill loses nothing.
#include "local/init/rebuild.hpp"

#include <unistd.h>

#include <array>
#include <cstdio>

#include "base/errors.hpp"
#include "base/sys/attributes.hpp"
#include "base/sys/files.hpp"
#include "base/sys/replacement.hpp"
#include "exec/workers/move_directory.hpp"

namespace sandfork::init {
namespace {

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
        exec::move_entry_by_entry(parent.get(), temporary, parent.get(), name, between_files);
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

void make_renamable(int parent, const std::string& name, const exec::OwnNames& own_names,
                    Standstill& standstill) {
  if (!may_span_layers(open_dir(parent, name, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV))) return;
  // Another process could otherwise find a file missing, and make an empty one in its place.
  standstill.begin();
  const Journal journal(own_names.journal());
  const auto undo = [&] { journal.undo([&](bool) { standstill.attend(); }); };
  undo();
  const std::string temporary = own_names.new_directory();
  journal.open({read_link(AT_FDCWD, proc_path(parent)).value_or(""), temporary, name});
  ScopeGuard unless_finished(undo);

  if (!check_unless(EXDEV, rename_directly(parent, name, parent, temporary), "move", name)) {
    exec::move_entry_by_entry(parent, name, parent, temporary, [&](bool would_part_links) {
      standstill.attend();
      if (standstill.has_caller_died() && !would_part_links)
        fail(ErrorCode::cancelled, "the process that asked for the rename has ended");
    });
  }
  check(rename_directly(parent, temporary, parent, name), "move", name);
  unless_finished.dismiss();
  journal.close();
}

void undo_unfinished_rebuild(const exec::OwnNames& own_names) {
  Journal(own_names.journal()).undo();
}

void undo_rebuild_of_old_version() {
  const Journal journal(".sandfork-rebuild");
  const auto entry = journal.read();
  if (!entry || !is_temporary_name(entry->temporary)) return;
  // Anything else with the journal's name is a user's.
  const auto status = stat_at(AT_FDCWD, entry->parent + "/" + entry->temporary);
  if (status && S_ISDIR(status->st_mode)) journal.undo();
}

}  // namespace sandfork::init
