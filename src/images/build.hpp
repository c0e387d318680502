#pragma once

#include "images/protocol.hpp"
#include "store/helper.hpp"
#include "store/records.hpp"

namespace sandfork::images {

/// Builds a Dockerfile with buildah, which is given its base images and pulls none. One build at a
/// time runs in a store. Nothing that it mounts or starts outlives it.
store::ImageRecord build(const store::Store& store, const Build& request,
                         store::Reporter& reporter);

}  // namespace sandfork::images
