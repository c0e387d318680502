// Looks up the caller's user name. This file is compiled by itself, so that static programs, in
// which the C library's lookup does not work, do not link it.
#include <pwd.h>
#include <unistd.h>

#include <vector>

#include "base/sys/subordinate_ids.hpp"

namespace sandfork {

std::string own_user_name() {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> strings(std::size_t{16} << 10U);
  ::getpwuid_r(::geteuid(), &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(::geteuid());
}

}  // namespace sandfork
