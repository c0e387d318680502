#pragma once

#include <set>
#include <string_view>

#include "local/common/store/view.hpp"

namespace sandfork::images {

/// How an OCI layer deletes a name, and all that a directory had.
inline constexpr std::string_view kWhiteoutPrefix = ".wh.";
inline constexpr std::string_view kOpaqueMark = ".wh..wh..opq";

/// Turns an unpacked OCI layer into one for overlayfs, over `below`. A directory that is not among
/// those `described` keeps the owner and mode that it has there.
void convert_to_overlay(int tree, const store::View& below, const std::set<ino_t>& described);

}  // namespace sandfork::images
