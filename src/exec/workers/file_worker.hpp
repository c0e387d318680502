// A file worker serves one file call, such as a read, an upload or a watch. It runs inside the
// sandbox, so the kernel resolves every path and symlink there.
#pragma once

#include <string>
#include <string_view>

#include "base/ids.hpp"
#include "base/ipc/channel.hpp"

namespace sandfork::exec {

/// The names of the temporary files that a write or a rename keeps among a sandbox's files.
///
/// They all hold a random token that belongs to one sandbox, so no name that a user has chosen is
/// mistaken for one of them. A snapshot holds none of them, so a restore can have another token.
class ReservedNames {
 public:
  ReservedNames() : ReservedNames(random_id("own")) {}
  explicit ReservedNames(const std::string& token) : prefix_(".sandfork-" + token + "-") {}

  /// Returns a name for a file to have until all of it is written.
  std::string new_file() const { return random_id(prefix_ + "file"); }
  /// Returns a name for a directory to have while it is being rebuilt.
  std::string new_directory() const { return random_id(prefix_ + "directory"); }
  /// Returns the name of the symlink in `/` that says which directory is being rebuilt.
  std::string journal() const { return prefix_ + "journal"; }

  bool has(std::string_view name) const { return name.starts_with(prefix_); }
  bool has_file(std::string_view name) const { return name.starts_with(prefix_ + "file"); }

 private:
  std::string prefix_;
};

/// Serves one `FileRequest`, up to but not including its last `Done`. What it creates belongs to
/// `sandbox_user`, and each file has the name `temporary` until it is complete.
void serve_file_request(Channel& client, const std::string& sandbox_user,
                        const ReservedNames& reserved_names, const std::string& temporary);

}  // namespace sandfork::exec
