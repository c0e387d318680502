// Finds what a template starts from, an image and the project's files, and computes its cache key.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sandfork/environment.hpp>

#include "environments/cache.hpp"
#include "environments/tree_listing.hpp"

namespace sandfork::environments {

struct TemplateBase {
  /// The cache key, which covers the image's content and the project's files.
  std::string key{};
  /// The names of the images that the template needs.
  std::vector<std::string> images{};
  /// The image to start from. It is unset for a Dockerfile, which is built only on a cache miss.
  std::optional<std::string> image{};
  /// The part of the key that covers `image`, and the workspace as the key covers it. Both are
  /// unset for a Dockerfile, whose image changes with the workspace.
  std::string image_key{};
  std::optional<TreeListing> workspace{};
};

/// Resolves the environment's base, and pulls images as `policy` asks.
TemplateBase find_base(const EnvironmentOptions& environment, bool ignores_dockerfile,
                       PullPolicy policy, const Cache& cache, const TaskOptions& options);

/// Builds a Dockerfile unless its image is cached. If `require_unchanged` throws, nothing is kept.
Image build_once(const EnvironmentOptions& environment, const std::filesystem::path& context,
                 const TemplateBase& base, const Cache& cache, const TaskOptions& options,
                 const std::function<void()>& require_unchanged);

}  // namespace sandfork::environments
