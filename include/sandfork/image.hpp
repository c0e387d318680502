#pragma once

#include <cstdint>
#include <string>

#include <sandfork/types.hpp>

namespace sandfork {

/// A root filesystem that sandboxes start from.
struct Image {
  std::string id{};
  std::string name{};
  /// `sha256:` and the hash of the archive it came from.
  std::string digest{};
  /// For the default image, how it was built, the source of Node.js included.
  std::string recipe{};
  /// The bytes in its files.
  std::uint64_t size = 0;
  Time created{};
};

}  // namespace sandfork
