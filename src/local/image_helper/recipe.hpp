#pragma once

#include <string>

#include "local/common/store/default_image.hpp"
#include "local/common/store/helper.hpp"

namespace sandfork::images {

/// Runs the script that builds the default image, which writes its tar to `archive`. This must
/// happen outside the outer namespace, since mmdebstrap makes a user namespace of its own.
void run_recipe(const std::string& script, const std::string& name, NodeSource source, int archive,
                store::Reporter& reporter);

}  // namespace sandfork::images
