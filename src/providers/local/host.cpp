#include "providers/local/host.hpp"

#include <pwd.h>
#include <unistd.h>

#include <vector>

#include "base/files.hpp"

namespace sandfork::local_provider {

std::string own_user_name() {
  passwd entry{};
  passwd* found = nullptr;
  std::vector<char> strings(std::size_t{16} << 10U);
  ::getpwuid_r(::geteuid(), &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_name : std::to_string(::geteuid());
}

const std::string& helper_folder() {
  static const std::string folder = [] {
    const std::string program = read_link(AT_FDCWD, "/proc/self/exe").value_or("");
    const std::string beside = split_path(split_path(program).parent).parent + "/libexec/sandfork";
    return ::access(beside.c_str(), X_OK) == 0 ? beside : SANDFORK_HELPER_FOLDER;
  }();
  return folder;
}

}  // namespace sandfork::local_provider
