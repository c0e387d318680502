// Spreads the work of a pass over the machine's cores.
#pragma once

#include <atomic>
#include <functional>
#include <span>
#include <vector>

#include "local/snapshotter/manifest.hpp"

namespace sandfork::snapshotter {

class Workers {
 public:
  /// `meanwhile` is called every few milliseconds on the caller's thread, while tasks are running.
  /// If it throws, the tasks are abandoned.
  explicit Workers(std::function<void()> meanwhile) : meanwhile_(std::move(meanwhile)) {}

  /// Calls `task` with each index below `count`, and throws the first failure. `cost` is the whole
  /// work, counted in small files. Work that costs little is done on the caller's thread.
  void run(std::size_t count, std::size_t cost, const std::function<void(std::size_t)>& task) const;

  /// Calls `task` with a few of the files at a time. Their first names are in the same directory.
  void run_on_files(
      std::span<File* const> files,
      const std::function<void(const Directory&, std::span<File* const>)>& task) const;

  /// A long task calls this now and then. It throws if the task has been abandoned.
  void require_wanted() const;

 private:
  std::function<void()> meanwhile_;
  mutable std::atomic<bool> is_abandoned_ = false;
};

/// Returns how many small files cost as much as these bytes.
inline std::size_t cost_of(off_t bytes) { return static_cast<std::size_t>(bytes) >> 16U; }

}  // namespace sandfork::snapshotter
