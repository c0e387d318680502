// Copies a project's workspace by changing the snapshot of an earlier copy, where that gives the
// same files as a copy onto the image.
//
// The cache keeps two copies with their listings: the last full one, and the latest, which lies a
// few layers of changes above it. A new copy goes on top of the latest. If the layers would be too
// many or too large, it goes on top of the full copy, or else it becomes the new full copy.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sandfork/driver.hpp>
#include <sandfork/environment.hpp>

#include "environments/tree_listing.hpp"

namespace sandfork::environments {

class WorkspaceCopier {
 public:
  /// A small workspace costs less to copy again than another layer does.
  static bool is_worth_using(const TreeListing& workspace);

  /// `key` covers all that the copy's snapshot depends on, other than the workspace.
  WorkspaceCopier(const EnvironmentOptions& environment, const std::string& key,
                  const TreeListing& workspace, const Cache& cache);

  /// Returns the snapshot to call `copy_changes` on, or nothing if a full copy is needed.
  std::optional<SnapshotRef> choose_earlier_copy();
  /// Fails with `unsupported` if the provider can only upload whole directories.
  void copy_changes(const Sandbox& sandbox) const;
  /// Notes what the image has in a sandbox that is about to get a full copy.
  void start_from_image(const Sandbox& sandbox);

  /// Records the snapshot of the finished copy, for as long as the template `owner` is needed.
  void record(const Snapshot& snapshot, const std::string& owner);

 private:
  struct Copy {
    std::string snapshot{};
    /// The number of layers above the full copy, and the size of them all with the full copy.
    std::uint32_t layers = 0;
    std::uint64_t disk_size = 0;
    /// The encoded `ListedEntry` of the workspace that was copied.
    std::string listing{};
    static auto fields(auto& m) { return std::tie(m.snapshot, m.layers, m.disk_size, m.listing); }
  };

  struct Record {
    /// The sorted paths of the image's own entries, in the directories that the workspace has too.
    /// Each starts with `/`, which stands for the working directory.
    std::vector<std::string> image{};
    /// The full copy comes first, and the latest comes last.
    std::vector<Copy> copies{};
    static auto fields(auto& m) { return std::tie(m.image, m.copies); }
  };

  /// Plans the changes to a copy, and returns false if they would take more than `most` bytes or
  /// exceed a limit of the stack.
  bool plan_on(const Record& record, const Copy& earlier, std::uint64_t most);

  const EnvironmentOptions* environment_;
  const Cache* cache_;
  const ListedEntry* workspace_;
  std::string subject_;
  /// It is unset if no later copy can build on this one.
  std::optional<Record> record_;
  Copy next_;
  std::vector<TreeChange> changes_;
};

}  // namespace sandfork::environments
