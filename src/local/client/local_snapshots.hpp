#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <sandfork/diff.hpp>
#include <sandfork/storage.hpp>

#include "api/records/records.hpp"
#include "api/workspace_diff.hpp"
#include "base/wait.hpp"
#include "local/client/keeper_client.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::local_provider {

struct OpenSnapshot {
  records::SnapshotRecord record;
  std::string layer;
};

/// For using its files, so it fails with `damaged` if they cannot be trusted, and fetches those of
/// an adopted one.
OpenSnapshot open_snapshot(const store::Store& store, const std::string& id_or_name,
                           const WaitContext& wait_context = {},
                           const OnProgress& on_progress = {});

Snapshot to_snapshot(const store::Store& store, const records::SnapshotRecord& record);
std::vector<Snapshot> list_snapshots(const store::Store& store);

std::vector<Change> diff(const store::Store& store, const std::string& snapshot,
                         const DiffOptions& options);
/// Compares a sandbox's files where they are. Returns nothing if its keeper is too old to allow
/// that.
std::optional<std::vector<Change>> diff(const KeeperClient& keeper, const DiffOptions& options);
std::vector<FileDiff> diff_workspace(const store::Store& store, const std::string& since,
                                     const std::string& snapshot,
                                     const WorkspaceDiffOptions& options,
                                     const std::stop_token& stop);
Snapshot graft(const store::Store& store, const std::string& base, const std::string& source,
               const std::vector<std::string>& paths, const std::stop_token& stop);

void export_snapshot(const store::Store& store, const std::string& id,
                     const std::filesystem::path& path, const ExportOptions& options);
Snapshot import_snapshot(const store::Store& store, const Fd& archive, const std::string& path,
                         const ImportOptions& options);

/// Puts the layers that it lacks into a registry's repository, and returns the text of a
/// `store::Shipment`. `stays` is as in `images::Ship`.
std::string ship_snapshot(const store::Store& store, const std::string& id,
                          const std::string& repository, bool stays, const TaskOptions& options);

}  // namespace sandfork::local_provider
