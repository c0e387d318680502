// Converts what differs between a tar and a layer: deletions, and extended attributes that hold
// ids. A tar has the ids that a sandbox sees, and a layer has those of the outer namespace.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "local/common/store/layer_view.hpp"

namespace sandfork::images {

/// Returns nothing for an attribute that an archive may not set.
std::optional<std::string> attribute_for_layer(std::string_view name, std::string value);
std::string attribute_for_archive(std::string_view name, std::string value);

/// In an OCI layer, a file `.wh.NAME` deletes NAME, and a file `.wh..wh..opq` hides all that lower
/// layers have in its directory.
inline constexpr std::string_view kWhiteoutPrefix = ".wh.";
inline constexpr std::string_view kOpaqueMark = ".wh..wh..opq";

/// Turns an unpacked OCI layer into an overlayfs layer on top of `below`. A directory that is not
/// in `described` had no entry in the tar, and keeps the owner and mode that it has in `below`.
void convert_to_overlay(int tree, const store::View& below, const std::set<ino_t>& described);

}  // namespace sandfork::images
