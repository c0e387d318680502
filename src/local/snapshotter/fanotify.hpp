// Hears of changes to files through the kernel's fanotify. Unlike inotify, it tells which file an
// event is about, and its quota is not the one that editors and dev servers need.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "local/snapshotter/manifest.hpp"

namespace sandfork::snapshotter {

struct FileEvent {
  /// The kernel may report several things in one event.
  bool is_change = false;
  bool is_open = false;
  /// Whether this process caused the event.
  bool is_ours = false;
  bool is_new_directory = false;
  /// Whether events were lost, because too many were waiting.
  bool is_overflow = false;
  /// The directory and the name that were used. The name is `.` for the directory itself.
  HandleKey directory = 0;
  std::string_view name{};
  HandleKey file = 0;
};

/// Returns the key of a directory's entry, or of the directory itself for an empty name. That is 0
/// if there is none.
HandleKey handle_key(int dir, const std::string& name = {});

class Fanotify {
 public:
  Fanotify(Fd group, std::size_t max_marks) : group_(std::move(group)), max_marks_(max_marks) {}

  /// Returns null if the kernel, the user's quota or the filesystem of `root` does not allow it.
  static std::unique_ptr<Fanotify> start(int root);

  /// Returns a descriptor that is readable when there are events.
  int fd() const { return group_.get(); }
  /// The most marks that one sandbox may use, which is a part of the user's quota.
  std::size_t max_marks() const { return max_marks_; }

  // Each of these returns false if it fails.

  /// Reports changes to the directory, and those that are made through the names in it.
  bool mark_directory(int dir) const;
  bool unmark_directory(int dir) const;
  /// Reports changes to a file, and each time that it is opened, under whatever name.
  bool mark_file(int dir, const std::string& name) const;
  bool report_opens(int dir, bool is_on) const;

  /// Passes on the events that are waiting.
  void read(const std::function<void(const FileEvent&)>& handle) const;

 private:
  Fd group_;
  std::size_t max_marks_;
};

}  // namespace sandfork::snapshotter
