// Copies images to and from registries with skopeo. skopeo runs as the user, outside the outer
// namespace, so that it finds the user's logins.
#pragma once

#include <string>
#include <vector>

#include "api/values/image_name.hpp"
#include "local/common/store/helper.hpp"
#include "local/common/store/item.hpp"

namespace sandfork::images {

/// Downloads an image into an OCI layout, except the blobs that the layout has. `option` is for
/// skopeo and may be empty. `step` labels the progress reports.
void download(const RemoteImage& remote, const store::Draft& layout, const std::string& option,
              const std::string& step, store::ProgressReporter& reporter);
/// Uploads a layout, which may lack blobs that the registry has. Returns the reference by digest.
std::string upload(const store::Draft& layout, RemoteImage remote, std::vector<std::string> options,
                   store::ProgressReporter& reporter);

}  // namespace sandfork::images
