#pragma once

#include "api/records/records.hpp"
#include "local/common/store/helper.hpp"
#include "local/image_helper/protocol.hpp"

namespace sandfork::images {

/// Builds a Dockerfile with buildah, which is given its base images and pulls none. One build at a
/// time runs in a store. Nothing that it mounts or starts outlives it.
records::ImageRecord build(const store::Store& store, const Build& request,
                           store::Reporter& reporter);

}  // namespace sandfork::images
