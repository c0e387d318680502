#pragma once

#include <string>
#include <utility>

namespace sandfork::docker {

/// The header that gives the daemon what `docker login` has saved for an image's registry.
std::pair<std::string, std::string> login_header(const std::string& reference);

}  // namespace sandfork::docker
