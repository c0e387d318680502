#pragma once

#include <string_view>

namespace sandfork {

/// Whether overlayfs gives this extended attribute a meaning. Only the kernel and we may set those.
bool is_overlay_attribute(std::string_view name);

/// Copies the owner, mode, extended attributes and times of one open file or directory to another.
void copy_attributes(int from, int to, std::string_view subject);

}  // namespace sandfork
