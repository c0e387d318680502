// A snapshot as one file. docs/internals/store.md describes the format.
#pragma once

#include <string>

#include <sandfork/types.hpp>

#include "api/records/records.hpp"
#include "local/common/store/view.hpp"

namespace sandfork::images {

/// With `since`, it holds only what differs from that.
void write_snapshot_archive(const records::SnapshotRecord& record, const store::View& root,
                            const store::View* since, const Sink& sink);

/// Unpacks it under `root`, and returns its record with the settings checked. The file is hostile.
/// With `onto`, it must hold only changes, and `root` becomes a layer over that.
records::SnapshotRecord read_snapshot_archive(const Source& source, int root,
                                              const store::View* onto = nullptr);

}  // namespace sandfork::images
