#include "providers/local/host.hpp"

#include <pwd.h>
#include <unistd.h>

#include <vector>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/process.hpp"

namespace sandfork::local_provider {
namespace {

std::filesystem::path default_home() {
  if (const auto home = environment_variable("SANDFORK_HOME")) return *home;
  const auto data = environment_variable("XDG_DATA_HOME");
  if (data && data->starts_with('/')) return *data + "/sandfork";
  if (const auto home = environment_variable("HOME")) return *home + "/.local/share/sandfork";
  fail(ErrorCode::invalid_input, "neither SANDFORK_HOME nor HOME is set; set one of them");
}

}  // namespace

std::string resolve_home(const std::filesystem::path& given) {
  return std::filesystem::absolute(given.empty() ? default_home() : given);
}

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
