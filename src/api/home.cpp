#include "api/home.hpp"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <array>

#include <climits>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

constexpr const char* kHelpers = "/libexec/sandfork";

std::filesystem::path default_home() {
  if (const auto home = environment_variable("SANDFORK_HOME")) return *home;
  const auto data = environment_variable("XDG_DATA_HOME");
  if (data && data->starts_with('/')) return *data + "/sandfork";
  if (const auto home = environment_variable("HOME")) return *home + "/.local/share/sandfork";
  fail_input("neither SANDFORK_HOME nor HOME is set; set one of them");
}

/// Returns the folder of the shared object that holds this code, or nothing if the program holds
/// it.
std::optional<std::string> shared_object_folder() {
  Dl_info symbol{};
  void* object = nullptr;
  if (::dladdr1(kHelpers, &symbol, &object, RTLD_DL_LINKMAP) == 0) return std::nullopt;
  if (std::string_view(static_cast<link_map*>(object)->l_name).empty()) return std::nullopt;
  // Unlike the object's name, its origin does not depend on the working directory.
  std::array<char, PATH_MAX> origin{};
  if (::dlinfo(object, RTLD_DI_ORIGIN, origin.data()) != 0) return std::nullopt;
  std::error_code unresolved;
  const std::string resolved = std::filesystem::canonical(origin.data(), unresolved);
  return unresolved ? origin.data() : resolved;
}

/// Looks in the `levels` folders above `folder`, but no higher than the one that holds its `lib`:
/// what lies there belongs to another installation.
std::optional<std::string> helpers_above(const std::string& folder, int levels) {
  if (folder.ends_with(kHelpers)) return folder;  // This program is itself a helper.
  PathParts parts = split_path(folder);
  for (; levels > 0; --levels, parts = split_path(parts.parent)) {
    const auto prefix = stat_at(AT_FDCWD, parts.parent);
    // In a folder such as /tmp, anyone could have planted helper programs.
    if (!prefix || (prefix->st_mode & S_ISVTX) != 0) break;
    std::string helpers = (parts.parent == "/" ? "" : parts.parent) + kHelpers;
    if (::access(helpers.c_str(), X_OK) == 0) return helpers;
    if (parts.leaf == "lib" || parts.leaf == "lib64") break;
  }
  return std::nullopt;
}

std::string find_helpers() {
  constexpr int kDepthOfModule = 4;  // PREFIX/lib/python3.X/site-packages/sandfork
  const auto shared = shared_object_folder();
  const std::string own =
      shared ? *shared : split_path(read_link(AT_FDCWD, "/proc/self/exe").value_or("/")).parent;
  if (const auto found = helpers_above(own, shared ? kDepthOfModule : 1)) return *found;
#ifdef SANDFORK_BUILT_HELPERS
  return SANDFORK_BUILT_HELPERS;
#else
  fail(ErrorCode::internal, "the folder libexec/sandfork that goes with " + quote(own) +
                                " is missing; build or install sandfork again");
#endif
}

}  // namespace

std::string resolve_home(const std::filesystem::path& given) {
  return std::filesystem::absolute(given.empty() ? default_home() : given);
}

const std::string& helper_folder() {
  static const std::string folder = find_helpers();
  return folder;
}

}  // namespace sandfork
