// Marks the entries of the manifest that may have changed, so that a pass need not look at the
// rest.
//
// It watches each directory of the writable layer. A write is reported to the directory of the name
// by which overlayfs first found the file, which need not be the name that the program used. Hard
// links can therefore hide a write, in three ways:
//
// - That name was removed, with its directory. `cover` finds such files, and watches them singly.
// - A file that was copied up is found anew under each further name. It is watched singly too.
// - The kernel dropped the file from its cache, and then found it under a temporary link in a
//   directory that was not watched. If both can have happened, the next pass looks at everything.
//
// Some writes are reported only when their file is closed, so each pass also looks at the files
// that are open. An asynchronous write can keep a file open that no process has any more. So once a
// sandbox has used asynchronous I/O, opening a file counts as a change too.
//
// Whatever cannot be watched is looked at in every pass.
#pragma once

#include <memory>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "local/snapshotter/fanotify.hpp"
#include "local/snapshotter/protocol.hpp"
#include "local/snapshotter/workers.hpp"

namespace sandfork::snapshotter {

class ChangeTracker {
 public:
  ChangeTracker(int upper, Manifest& manifest);

  /// Returns a descriptor that is readable when there are events, or -1 if nothing can be watched.
  int fd() const { return events_ ? events_->fd() : -1; }
  void read_events();
  /// Stops watching the directories in which events cost the sandbox more than a listing would.
  void drop_busy_directories();

  /// Marks all that has changed up to now. Returns whether the pass must look at everything.
  bool begin_pass(const OpenFiles& open_files);
  void require_full_scan() { needs_full_scan_ = true; }
  /// A scan calls this for each directory that it visits, before it looks at any entry.
  void watch(Directory& directory, int fd);
  /// A scan calls this for each file that it finds changed.
  void identify(File& file, int dir, const std::string& name);
  void end_scan();
  /// Makes sure that later changes to these files will be noticed. Call it before reading them.
  /// `root` is the sandbox's root directory.
  void cover(std::span<File* const> files, int root, const Workers& workers);

  void forget(const Directory& directory);
  void forget(const File& file);

  /// Returns the inode in the writable layer of a file that the sandbox sees with this one.
  ino_t real_inode(ino_t shown) const;

 private:
  void handle(const FileEvent& event);
  void note_change(Directory& directory, const std::string& name);
  void note_open(const Directory& directory, std::string_view name, ino_t inode);
  /// Opens the files through the overlay, and so fills `reported_`. Returns the inodes it saw.
  std::vector<ino_t> probe(std::span<File* const> files, int root, const Workers& workers);
  bool watch_singly(const File& file);
  /// Opens a directory of the writable layer, unless another one has taken its place.
  Fd reopen(const Directory& directory) const;
  bool has_room() const {
    return directories_.size() + watched_files_.size() < events_->max_marks();
  }

  int upper_;
  Manifest* manifest_;
  std::unique_ptr<Fanotify> events_;
  std::unordered_map<HandleKey, Directory*> directories_;
  std::unordered_map<HandleKey, ino_t> inodes_;
  std::unordered_set<HandleKey> watched_files_;
  std::unordered_set<ino_t> unwatched_files_;
  /// For files that were copied up, maps the inode that the sandbox sees to the real one.
  std::unordered_map<ino_t, ino_t> real_inodes_;
  std::unordered_set<const Directory*> busy_;
  /// The files whose opening was reported under one of their names.
  std::unordered_set<ino_t> reported_;
  /// The files that were open for writing when the last pass began.
  std::vector<ino_t> were_writable_;
  bool counts_opens_ = false;
  bool needs_full_scan_ = false;
  /// Whether a directory has been unwatched at some time since the last pass began.
  bool had_blind_spot_ = false;
  bool scan_found_blind_spot_ = false;
  /// The kernel's count of cached objects that it has tried to drop, when the last pass began.
  std::string reclaimed_;
};

}  // namespace sandfork::snapshotter
