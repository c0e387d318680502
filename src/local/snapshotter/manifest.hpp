// The snapshotter's record of a writable layer: what each entry was when it was last looked at, and
// which entries have to be looked at again.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/sys/attributes.hpp"

namespace sandfork::snapshotter {

/// A hash of a file handle, by which the kernel's events name a file or directory.
using HandleKey = std::uint64_t;

struct Directory;

struct Entry {
  /// The type bits of the mode. A whiteout has `S_IFCHR`.
  mode_t type = 0;
  /// The key of the entry's `File`. Directories and whiteouts have none.
  ino_t inode = 0;
  /// The numbers of the first and the last of the snapshotter's layers that have this name.
  std::uint32_t first_layer = 0;
  std::uint32_t last_layer = 0;
  std::unique_ptr<Directory> directory{};
};

using NamedEntry = std::pair<const std::string, Entry>;

struct Directory {
  Directory* parent = nullptr;
  std::string name{};
  std::size_t depth = 0;
  FileAttributes attributes{};
  bool is_opaque = false;
  std::unordered_map<std::string, Entry> entries{};

  /// The names that the next pass must look at. They include each directory that has such names.
  std::set<std::string> dirty{};
  /// Whether the next pass must look at every name.
  bool needs_listing = true;
  HandleKey key = 0;
  bool is_watched = false;
  /// Grows with each event since the last pass.
  std::size_t heat = 0;

  /// These make the next pass look at the directory itself, and at one of its names.
  void mark_dirty() const;
  void mark_dirty(std::string entry);

  /// Returns the path of one of its entries from the root, with no slash at the start.
  std::string path_of(const std::string& entry) const;
  /// Opens the directory at the same path below `root`. Returns no descriptor if there is none.
  Fd open_below(int root) const;
};

struct Link {
  Directory* parent;
  NamedEntry* entry;

  const std::string& name() const { return entry->first; }
};

/// Any inode but a directory or a whiteout.
struct File {
  /// A doubtful file has its old ctime, but may have changed all the same.
  enum class Due : std::uint8_t { no, doubtful, changed };

  ino_t inode = 0;
  std::int64_t ctime = 0;
  off_t size = 0;
  HandleKey key = 0;
  /// The number of the pass that last read it.
  std::uint32_t pass = 0;
  /// Whether the content could change without a new ctime when it was last read.
  bool is_untimed = false;
  Due due = Due::no;
  std::vector<Link> links{};

  bool is_regular() const { return S_ISREG(links.at(0).entry->second.type); }
  /// These two take the directory of the file's first name, or -1. They return nothing if that name
  /// has come to mean another file. `open_in` is for a regular file.
  std::optional<Stat> status_in(int dir) const;
  Fd open_in(int dir, Stat* status = nullptr) const;
  void mark_dirty() const;
  /// Leaves a file that is still due to the next pass. Returns whether it was due.
  bool postpone();
};

struct Manifest {
  Directory root{};
  std::unordered_map<ino_t, File> files{};

  /// Does nothing for an inode that is not in the manifest.
  void mark_dirty(ino_t inode) const;
};

}  // namespace sandfork::snapshotter
