#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sandfork/environment.hpp>

#include "environments/cache.hpp"

namespace sandfork::environments {

/// What a template begins with: an image, and the project's files.
struct Base {
  /// Covers the image's content and those files, and differs if any of it does.
  std::string key{};
  /// The names of the images that it needs.
  std::vector<std::string> images{};
  /// Unset for a Dockerfile, which is built only if need be.
  std::optional<std::string> image{};
};

/// Pulls what the pull policy asks for.
Base find_base(const EnvironmentOptions& environment, bool ignores_dockerfile, PullPolicy policy,
               const Cache& cache, const TaskOptions& options);
Base base_of_context(const Provider& provider, const std::filesystem::path& context,
                     PullPolicy policy, const Cache& cache, const TaskOptions& options);

}  // namespace sandfork::environments
