// Reads a stack of layers as overlayfs would show it, without mounting it. A sandbox made these
// files, so nothing here follows a symlink or opens a FIFO.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/sys/files.hpp"
#include "local/common/store/layers.hpp"

namespace sandfork::store {

/// The deepest nesting of directories that is walked. It bounds the call stack and the descriptors.
inline constexpr std::size_t kMaxDepth = 1024;
void require_depth(std::size_t depth, int dir);

bool is_whiteout(const Stat& status);
/// Whether the directory hides those of its name in lower layers.
bool is_opaque(int dir);
void make_whiteout(int dir, const std::string& name);
void make_opaque(int dir);

/// Opens an entry for reading, without changing its access time.
Fd open_entry(int dir, const std::string& name);
/// Does the same, but on failure returns no descriptor and leaves `errno` set.
Fd try_open_entry(int dir, const std::string& name, int more_flags = 0);

/// One directory of a stack. Each layer that has the directory contributes a part of it.
class View {
 public:
  struct Entry {
    /// The parent directory in the topmost layer that has the entry. It stays open with the view.
    int dir;
    /// The index of that layer in the stack, from 0 at the top.
    std::size_t level;
    Stat status;
  };

  /// Makes the view of a directory that does not exist.
  View() = default;
  /// Makes the view of a stack's root directory.
  explicit View(std::span<const Pin> stack);

  /// Returns the topmost part, which has the directory's attributes.
  int top() const { return parts_.at(0).dir.get(); }
  std::size_t depth() const { return depth_; }
  /// Whether a layer at this level or below has a part of the directory.
  bool reaches(std::size_t level) const { return !parts_.empty() && parts_.back().level >= level; }
  /// Whether the directory would hide those of its name in any layers below the stack.
  bool is_opaque() const { return is_opaque_; }

  /// Lists the names in the layers above `level`, whiteouts included, each with its topmost level.
  std::map<std::string, std::size_t> names(std::size_t level = SIZE_MAX) const;
  /// Looks a name up in the layers from `level` down.
  std::optional<Entry> find(const std::string& name, std::size_t level = 0) const;
  View enter(const std::string& name) const;
  /// Enters each part of a path that has no `.` or `..`.
  View enter_path(std::string_view path) &&;

  /// Returns the level from which on both views have the same parts.
  std::size_t first_shared_level(const View& other) const;

 private:
  struct Part {
    Fd dir;
    std::size_t level;
    /// The inode of the layer's tree, which identifies the layer across views.
    ino_t tree;
  };

  std::vector<Part> parts_;
  std::size_t depth_ = 0;
  bool is_opaque_ = false;
};

inline bool is_directory(const std::optional<View::Entry>& entry) {
  return entry && S_ISDIR(entry->status.st_mode);
}

/// Lists the names at which two views may differ, each with its topmost possible level in `after`.
std::map<std::string, std::size_t> differing_names(const View& before, const View& after);

struct Difference {
  const std::string& path;
  const std::string& name;
  const std::optional<View::Entry>& before;
  const std::optional<View::Entry>& after;
};

/// Visits, in the order of their names, the paths at which two views may differ. The layers that
/// they share cost nothing. `visit` returns whether to look inside a directory.
void compare(const View& before, const View& after,
             const std::function<bool(const Difference&)>& visit, const std::string& path = "");

}  // namespace sandfork::store
