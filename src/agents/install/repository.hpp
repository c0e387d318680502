// Git repositories, fetched on the host with the user's own logins.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "environments/downloads.hpp"

namespace sandfork::agents {

struct Repository {
  /// `owner/name` on GitHub, a path from `project` that starts with `.`, or what `git clone` takes.
  std::string source{};
  std::string ref{};
  /// If any are given, no other file is fetched.
  std::vector<std::string> sparse{};
  std::filesystem::path project{};
};

void validate(const Repository& repository);
/// Without a login, so that it can be shown and stored.
std::string public_url(const std::string& url);

struct Checkout {
  std::string commit{};
  /// It has no `.git`.
  std::filesystem::path folder{};
};

/// Asks the remote each time, unless `ref` is a commit that is here.
Checkout check_out(const Repository& repository, const environments::Downloads& downloads,
                   const TaskOptions& options);
/// With a `.git` that has this commit and its ancestors, and no remote.
Checkout clone(const Repository& repository, const environments::Downloads& downloads,
               const TaskOptions& options);

}  // namespace sandfork::agents
