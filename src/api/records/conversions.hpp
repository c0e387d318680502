// Between the API's types and the records that every provider of ours keeps.
#pragma once

#include <sandfork/sandbox.hpp>

#include "api/records/records.hpp"

namespace sandfork::records {

/// The settings of an image or a snapshot, with the options laid over them.
Settings overridden(Settings settings, const CreateOptions& options);

SandboxInfo to_info(const SandboxRecord& record, SandboxStatus status);
Snapshot to_snapshot(const SnapshotRecord& record);

}  // namespace sandfork::records
