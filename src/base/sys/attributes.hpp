// Reads and copies the metadata of files: extended attributes, owners, modes and times.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include <sandfork/files.hpp>

#include "base/sys/files.hpp"

namespace sandfork {

/// Returns whether overlayfs gives this attribute a meaning. Only the kernel and we may set those.
bool is_overlay_attribute(std::string_view name);

/// Returns the attributes that belong to a sandbox's file, which leaves out overlayfs's own and the
/// labels of the host's security modules.
std::map<std::string, std::string> read_extended_attributes(int file, std::string_view subject);

/// Returns the attributes in the namespace `user.`, or none if the file cannot be read.
Attributes read_user_attributes(const std::string& path);
/// Replaces all of the file's attributes in the namespace `user.`.
void set_user_attributes(int file, const Attributes& attributes, std::string_view subject);

/// Removes the ACLs that a new file inherited from its directory, so that it can get its own.
void drop_inherited_acls(int file);

/// All that a sandbox can see of a file or directory besides its content.
struct FileAttributes {
  Stat status{};
  std::map<std::string, std::string> extended{};

  static FileAttributes of(int file, std::string_view subject);
  /// Sets the owner, extended attributes and times, and the mode unless the file has it. It removes
  /// no extended attribute.
  void apply_to(int file, std::string_view subject, bool has_mode = false) const;
  /// Compares what `apply_to` sets, except the access time.
  bool operator==(const FileAttributes& other) const;
};

/// Copies the attributes of one open file or directory to a new one.
void copy_attributes(int from, int to, std::string_view subject);
/// Does the same for a file that may have extended attributes of its own.
void replace_attributes(int from, int to, std::string_view subject);

/// Gives a directory the access and modification times in `status`.
void set_times(const Fd& dir, const Stat& status);

}  // namespace sandfork
