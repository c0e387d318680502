// Writes a snapshot as one file, and reads it back. docs/internals/store.md describes the format.
#pragma once

#include <sandfork/types.hpp>

#include "api/records/records.hpp"
#include "local/common/store/layer_view.hpp"

namespace sandfork::images {

/// With `since`, the archive holds only what differs from that view.
void write_snapshot_archive(const records::SnapshotRecord& record, const store::View& root,
                            const store::View* since, const Sink& sink);

/// Unpacks an untrusted archive under `root`, and returns its record with the settings validated.
/// With `onto`, the archive must hold only changes, and `root` becomes a layer on top of that view.
records::SnapshotRecord read_snapshot_archive(const Source& source, int root,
                                              const store::View* onto = nullptr);

}  // namespace sandfork::images
