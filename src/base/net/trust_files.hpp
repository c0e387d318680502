// How the host's certificates lie in a sandbox, so that they can be taken out again.
#pragma once

#include <string_view>

namespace sandfork {

/// In a bundle, they are between these lines, which programs that read PEM pass over.
inline constexpr std::string_view kHostCertificatesBegin = "# The host's certificates begin.\n";
inline constexpr std::string_view kHostCertificatesEnd = "# The host's certificates end.\n";

/// `update-ca-certificates` writes the bundle afresh from this file's folder and its own.
inline constexpr const char* kHostCertificatesFile =
    "/usr/local/share/ca-certificates/sandfork-host.crt";
/// It lets the variables that name the bundle through `sudo`.
inline constexpr const char* kHostCertificatesSudoers = "/etc/sudoers.d/sandfork-host-ca";

}  // namespace sandfork
