// Looks up users and groups in the sandbox's own files, which are untrusted.
#pragma once

#include <string>
#include <vector>

#include "base/sys/files.hpp"

namespace sandfork::exec {

struct Account {
  Owner ids{};
  std::vector<gid_t> groups{};
  /// The user's name, which is empty for an id that `/etc/passwd` does not list.
  std::string name{};
  std::string home = "/";
};

/// Looks up `USER` or `USER:GROUP`, each a name or a number, in the sandbox's own files.
Account find_account(const std::string& user, const std::string& etc = "/etc");

}  // namespace sandfork::exec
