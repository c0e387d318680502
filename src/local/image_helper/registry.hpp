// Pulling and pushing images.
#pragma once

#include <string>

#include "api/records/records.hpp"
#include "local/common/store/helper.hpp"
#include "local/image_helper/protocol.hpp"

namespace sandfork::images {

/// Continues in the outer namespace, unless the image is there already.
records::ImageRecord pull(const store::Store& store, const Pull& request,
                          store::Reporter& reporter);

/// Returns the reference with the digest that it got.
std::string push(const store::Store& store, const Push& request, store::Reporter& reporter);

/// Returns a file that `docker load` takes.
Fd save(const store::Store& store, const Save& request, store::Reporter& reporter);

}  // namespace sandfork::images
