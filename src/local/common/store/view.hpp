// Reading a stack of layers as overlayfs would show it, without mounting it.
//
// A sandbox made these files, so nothing here follows a symlink or opens a FIFO.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/sys/files.hpp"
#include "local/common/store/stack.hpp"

namespace sandfork::store {

/// The depth of directories that we walk, which bounds our stack and descriptors.
inline constexpr std::size_t kMaxDepth = 1024;
void require_depth(std::size_t depth, int dir);

bool is_whiteout(const Stat& status);
/// Whether the directory hides those of its name in lower layers.
bool is_opaque(int dir);
void make_whiteout(int dir, const std::string& name);
void make_opaque(int dir);

/// For reading, and leaving its times alone.
Fd open_entry(int dir, const std::string& name);

/// One directory.
class View {
 public:
  struct Entry {
    /// The topmost layer's part of the directory that has it. It lasts as long as the view.
    int dir;
    /// That layer's place in the stack, from 0 at the top.
    std::size_t level;
    Stat status;
  };

  /// Of a directory that is not there.
  View() = default;
  /// Of the root.
  explicit View(std::span<const Pin> stack);

  /// The topmost part, which has the directory's attributes.
  int top() const { return parts_.at(0).dir.get(); }
  std::size_t depth() const { return depth_; }
  /// Whether a layer at this level or below has a part in it.
  bool reaches(std::size_t level) const { return !parts_.empty() && parts_.back().level >= level; }

  /// The names in the layers above `level`, whiteouts included, each with its topmost level.
  std::map<std::string, std::size_t> names(std::size_t level = SIZE_MAX) const;
  /// Looks from `level` down.
  std::optional<Entry> find(const std::string& name, std::size_t level = 0) const;
  View enter(const std::string& name) const;
  /// Enters each part of a path that has no `.` or `..`.
  View enter_path(std::string_view path) &&;

  /// The level from which on its parts are the last parts of the other too.
  std::size_t first_shared_level(const View& other) const;

 private:
  struct Part {
    Fd dir;
    std::size_t level;
    /// Identifies the layer's tree.
    ino_t tree;
  };

  std::vector<Part> parts_;
  std::size_t depth_ = 0;
};

/// The names at which two views may differ, each with the topmost level of `after` that can have
/// it.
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
