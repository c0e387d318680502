// Running skopeo. It runs as the user, outside any namespace of ours, so that it finds the user's
// logins. An empty argument is left out.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "api/values/image_name.hpp"
#include "local/common/store/helper.hpp"
#include "local/common/store/item.hpp"

namespace sandfork::images {

/// As in Docker, a registry on loopback needs no TLS. For any other this is empty, and the user's
/// registries.conf decides.
std::string tls_flag(const std::string& prefix, const RemoteImage& remote);

/// Returns its output.
std::string skopeo(
    std::vector<std::string> arguments, const RemoteImage& remote, const store::Reporter& reporter,
    const std::function<void()>& on_tick = [] {});

/// Into an OCI layout, but for the blobs that it has. `step` is what progress is shown as.
void download(const RemoteImage& remote, const store::Draft& layout, const std::string& option,
              const std::string& step, store::Reporter& reporter);
/// The layout may lack blobs that the registry has. Returns the reference with its digest.
std::string upload(const store::Draft& layout, RemoteImage remote, std::vector<std::string> options,
                   store::Reporter& reporter);

}  // namespace sandfork::images
