// Gets the host's certificates ready for a new sandbox, and parses them only when they change.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/sys/fd.hpp"

namespace sandfork::local_provider {

/// Init reads the file only if a bundle of the sandbox lacks one of the hashes.
struct SharedCertificates {
  /// The PEM text starts at the file's position.
  Fd file{};
  std::vector<std::uint64_t> hashes{};
};

/// Uses a cache in the folder `home`. Fails as `host_certificates` does.
SharedCertificates share_host_certificates(const std::string& home);

}  // namespace sandfork::local_provider
