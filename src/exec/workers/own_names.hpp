#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "base/ids.hpp"

namespace sandfork::exec {

/// The names of what we keep among a sandbox's files while a write or a rename is under way.
///
/// They all hold a random token that belongs to one sandbox, so no name that a user has chosen is
/// mistaken for one of them. A snapshot holds none of them, so a restore can have another token.
class OwnNames {
 public:
  OwnNames() : OwnNames(random_id("own")) {}
  explicit OwnNames(const std::string& token) : prefix_(".sandfork-" + token + "-") {}

  /// For a file until all of it is written.
  std::string new_file() const { return random_id(prefix_ + "file"); }
  /// For a directory while it is being rebuilt.
  std::string new_directory() const { return random_id(prefix_ + "directory"); }
  /// For the symlink in the root directory that says which directory is being rebuilt.
  std::string journal() const { return prefix_ + "journal"; }

  bool has(std::string_view name) const { return name.starts_with(prefix_); }
  bool has_file(std::string_view name) const { return name.starts_with(prefix_ + "file"); }

 private:
  std::string prefix_;
};

}  // namespace sandfork::exec
