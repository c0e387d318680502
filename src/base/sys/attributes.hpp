#pragma once

#include <map>
#include <string>
#include <string_view>

#include <sandfork/files.hpp>

#include "base/sys/files.hpp"

namespace sandfork {

/// Whether overlayfs gives this extended attribute a meaning. Only the kernel and we may set those.
bool is_overlay_attribute(std::string_view name);

/// Those of an open file that belong to a sandbox: not overlayfs's, nor the labels of the host's
/// security modules.
std::map<std::string, std::string> read_extended_attributes(int file, std::string_view subject);

/// Those of the namespace `user.`. None if it cannot be read.
Attributes read_user_attributes(const std::string& path);
/// In place of all that it has.
void set_user_attributes(int file, const Attributes& attributes, std::string_view subject);

/// For what is new in a directory that may have a default ACL, and is to get attributes of its own.
void drop_inherited_acls(int file);

/// Copies the owner, mode, extended attributes and times of one open file or directory to another.
void copy_attributes(int from, int to, std::string_view subject);

/// Gives a directory the access and modification times in `status`.
void set_times(const Fd& dir, const Stat& status);

}  // namespace sandfork
