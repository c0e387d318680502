// A snapshot as one file. docs/store.md describes the format.
#pragma once

#include <string>

#include <sandfork/types.hpp>

#include "store/records.hpp"
#include "store/view.hpp"

namespace sandfork::images {

void write_snapshot_archive(const store::SnapshotRecord& record, const store::View& root,
                            const Sink& sink);

/// Unpacks it under `root`, and returns its record with the settings checked. The file is hostile.
/// `path` is for messages.
store::SnapshotRecord read_snapshot_archive(const Source& source, int root);

}  // namespace sandfork::images
