// The types of the calls that measure, check and clean up what a provider keeps on disk.
#pragma once

#include <cstdint>
#include <stop_token>
#include <string>

#include <sandfork/types.hpp>

namespace sandfork {

/// The options of any work that may take long.
struct TaskOptions {
  std::stop_token stop{};
  OnProgress on_progress{};
};

/// The space that one kind of thing takes. Files that several kinds share count for the first kind.
struct DiskUsage {
  /// `images`, `snapshots`, `sandboxes` or `trash`, in that order.
  std::string kind{};
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
};

/// What was found about one thing in the store.
struct Finding {
  std::string id{};
  std::string message{};
};

}  // namespace sandfork
