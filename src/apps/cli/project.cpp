#include "apps/cli/project.hpp"

#include <unistd.h>

#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "environments/project_identity.hpp"

namespace sandfork::cli {
namespace {

std::filesystem::path find_project() {
  const std::size_t depth = split(std::filesystem::current_path().native(), '/').size();
  std::filesystem::path folder = ".";
  for (std::size_t level = 0; level < depth; ++level, folder /= "..") {
    const auto file = stat_at(AT_FDCWD, folder / "sandfork.toml");
    if (!file) continue;
    if (level == 0 || file->st_uid == ::geteuid()) return folder;
    break;
  }
  return ".";
}

}  // namespace

EnvironmentOptions current_project() { return read_project(find_project(), provider_named); }

bool project_has_remote_provider(const Arguments& /*arguments*/) {
  bool is_remote = false;
  read_project(find_project(), [&](const std::string& name) {
    is_remote = name != kDefaultProvider;
    return provider_named();
  });
  return is_remote;
}

EnvironmentOptions environment_for_sessions(const ProviderNamed& make_provider) {
  EnvironmentOptions options = read_project(find_project(), make_provider);
  if (!environments::is_project(options.project)) options.project.clear();
  return options;
}

std::string current_project_id() {
  const std::filesystem::path folder = find_project();
  return environments::is_project(folder) ? environments::follow_project_id(folder) : "";
}

}  // namespace sandfork::cli
