// The functions that serve the image helper's requests. protocol.hpp describes each request.
#pragma once

#include <string>

#include "api/records/records.hpp"
#include "local/common/store/helper.hpp"
#include "local/common/store/shared_snapshots.hpp"
#include "local/image_helper/protocol.hpp"

namespace sandfork::images {

// The imports and the export need the outer namespace. A failed import leaves nothing behind.

/// `image` holds the fields that do not depend on the archive. `path` is used only in messages.
records::ImageRecord import_image(const store::Store& store, int archive, const std::string& path,
                                  records::ImageRecord image, store::ProgressReporter& reporter);
records::SnapshotRecord import_snapshot(const store::Store& store, int archive,
                                        const ImportSnapshot& request,
                                        store::ProgressReporter& reporter);
void export_snapshot(const store::Store& store, const ExportSnapshot& request, const Fd& file,
                     store::ProgressReporter& reporter);

// The functions below start outside the outer namespace, and may leave the process inside it.

/// `own_path` is the path of this program, beside which the script build-default-image lies.
records::ImageRecord build_default(const store::Store& store, const std::string& own_path,
                                   const std::string& name, store::ProgressReporter& reporter);
records::ImageRecord build(const store::Store& store, const Build& request,
                           store::ProgressReporter& reporter);
records::ImageRecord pull(const store::Store& store, const Pull& request,
                          store::ProgressReporter& reporter);
/// Returns the pushed image's reference, with its digest.
std::string push(const store::Store& store, const Push& request, store::ProgressReporter& reporter);
Fd save(const store::Store& store, const Save& request, store::ProgressReporter& reporter);
store::SharedSnapshot share_snapshot(const store::Store& store, const ShareSnapshot& request,
                                     store::ProgressReporter& reporter);
/// Downloads an adopted snapshot's files. Concurrent fetches download each layer only once.
void fetch(const store::Store& store, const std::string& id, store::ProgressReporter& reporter);

}  // namespace sandfork::images
