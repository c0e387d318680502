// Fetches git repositories on the host, with the user's own credentials, and caches them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "environments/cache.hpp"

namespace sandfork::agents {

struct Repository {
  /// `owner/name` on GitHub, a path from `project` that starts with `.`, or what `git clone` takes.
  std::string source{};
  std::string ref{};
  /// The paths to fetch. An empty list fetches everything.
  std::vector<std::string> sparse{};
  std::filesystem::path project{};
};

void validate(const Repository& repository);
/// Returns the URL without its credentials, so that it can be shown and stored.
std::string public_url(const std::string& url);

struct Checkout {
  std::string commit{};
  std::filesystem::path folder{};
};

/// Returns the files without a `.git`. It asks the remote unless `ref` is a cached commit.
Checkout check_out(const Repository& repository, const environments::Downloads& downloads,
                   const TaskOptions& options);
/// Returns the files with a `.git` that has this commit and its ancestors, and no remote.
Checkout clone(const Repository& repository, const environments::Downloads& downloads,
               const TaskOptions& options);

}  // namespace sandfork::agents
