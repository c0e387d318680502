#include "base/sys/user_name.hpp"

#include <pwd.h>
#include <unistd.h>

#include <vector>

namespace sandfork {

std::string own_user_name() {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> strings(std::size_t{16} << 10U);
  ::getpwuid_r(::geteuid(), &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(::geteuid());
}

}  // namespace sandfork
