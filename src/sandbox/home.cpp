#include "sandbox/home.hpp"

#include "base/errors.hpp"
#include "base/process.hpp"

namespace sandfork {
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

}  // namespace sandfork
