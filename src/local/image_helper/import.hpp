// Turning an archive into something in the store. Both need the outer namespace, and leave nothing
// behind if they fail. `path` is for messages.
#pragma once

#include <string>

#include "api/records/records.hpp"
#include "local/common/store/helper.hpp"
#include "local/image_helper/protocol.hpp"

namespace sandfork::images {

/// `image` has all that does not depend on the archive.
records::ImageRecord import_image(const store::Store& store, int archive, const std::string& path,
                                  records::ImageRecord image, store::Reporter& reporter);

records::SnapshotRecord import_snapshot(const store::Store& store, int archive,
                                        const ImportSnapshot& request, store::Reporter& reporter);

}  // namespace sandfork::images
