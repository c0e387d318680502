#include "local/init/rebuild_directory.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <set>

#include "base/errors.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/attributes.hpp"
#include "base/sys/files.hpp"
#include "base/sys/procfs.hpp"
#include "exec/workers/move_directory.hpp"
#include "exec/workers/protocol.hpp"

namespace sandfork::init {
namespace {

constexpr std::chrono::milliseconds kCheckInterval{10};

/// Returns the child of init that a thread belongs to or descends from.
pid_t worker_above(const Procfs& proc, pid_t thread) {
  for (auto status = proc.status(thread); status && status->parent > 1;
       status = proc.status(thread))
    thread = status->parent;
  return thread;
}

/// The record of a rebuild. The entries move one by one to a new directory, which then takes the
/// old one's name. Each is in one of the two at every moment, and the journal names both, so a kill
/// loses nothing. The journal is a symlink in the root directory with the text PARENT/NEW/OLD.
class RebuildJournal {
 public:
  explicit RebuildJournal(const std::string& name) : path_("/" + name) {}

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
  /// Runs `action` and restores the times of `/`, so that the journal does not count as a change.
  void keeping_root_times(const std::function<long()>& action) const {
    const Fd root = open_dir(AT_FDCWD, "/");
    const Stat before = stat_of(root.get());
    check(action(), "write", path_);
    set_times(root, before);
  }

  std::string path_;
};

/// A directory that spans layers has a link count of 1, and any change makes a read-only one span
/// them. On Btrfs every directory has that count, so only a false result is certain.
bool may_span_layers(const Fd& dir) {
  check(::fchown(dir.get(), static_cast<uid_t>(-1), static_cast<gid_t>(-1)), "touch a directory");
  return stat_of(dir.get()).st_nlink == 1;
}

}  // namespace

void RebuildFreeze::begin() {
  const Procfs proc;
  std::set<pid_t> spared{caller_};
  // A worker without a child is a file worker, or a supervisor that has yet to start its command.
  for (const auto& [pid, status] : proc.all()) {
    if (parts_.workers->has(status.parent)) spared.insert(status.parent);
  }
  parts_.keeper->send(exec::Rebuilding{worker_above(proc, caller_)});
  freezer_.emplace().freeze(spared);
  next_check_ = deadline_after(kCheckInterval);
}

void RebuildFreeze::reap_killed() {
  if (!has_passed(next_check_)) return;
  parts_.workers->reap([&](pid_t thread, int wait_status) {
    if (WIFSTOPPED(wait_status)) {
      stops_[thread] = wait_status;
    } else {
      stops_.erase(thread);
      parts_.tracees->notice(thread, wait_status);
    }
  });
  const std::string status = Procfs().read(caller_, "status");
  has_caller_died_ = status.empty() || value_of(status, "State:") == "Z";
  next_check_ = deadline_after(kCheckInterval);
}

RebuildFreeze::~RebuildFreeze() {
  if (!freezer_) return;
  freezer_.reset();
  succeeds([&] {
    for (const auto& [thread, wait_status] : stops_) parts_.tracees->notice(thread, wait_status);
    parts_.keeper->send(exec::Rebuilt{});
  });
}

void make_renamable(int parent, const std::string& name, const exec::ReservedNames& reserved_names,
                    RebuildFreeze& freeze) {
  if (!may_span_layers(open_dir(parent, name, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV))) return;
  // Without a freeze, a process could find a file missing and make an empty one in its place.
  freeze.begin();
  const RebuildJournal journal(reserved_names.journal());
  const auto undo = [&] { journal.undo([&](bool) { freeze.reap_killed(); }); };
  undo();
  const std::string temporary = reserved_names.new_directory();
  journal.open({read_link(AT_FDCWD, proc_path(parent)).value_or(""), temporary, name});
  ScopeGuard unless_finished(undo);

  if (!check_unless(EXDEV, rename_directly(parent, name, parent, temporary), "move", name)) {
    exec::move_entry_by_entry(parent, name, parent, temporary, [&](bool would_split_links) {
      freeze.reap_killed();
      if (freeze.has_caller_died() && !would_split_links)
        fail(ErrorCode::cancelled, "the process that asked for the rename has ended");
    });
  }
  check(rename_directly(parent, temporary, parent, name), "move", name);
  unless_finished.dismiss();
  journal.close();
}

void undo_unfinished_rebuild(const exec::ReservedNames& reserved_names) {
  RebuildJournal(reserved_names.journal()).undo();
}

void undo_rebuild_of_old_version() {
  const RebuildJournal journal(".sandfork-rebuild");
  const auto entry = journal.read();
  if (!entry || !is_temporary_name(entry->temporary)) return;
  // A symlink with the journal's name that names no temporary directory is a user's file.
  const auto status = stat_at(AT_FDCWD, entry->parent + "/" + entry->temporary);
  if (status && S_ISDIR(status->st_mode)) journal.undo();
}

}  // namespace sandfork::init
