// E2B's template builds, as steps in our template cache.
#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include <sandfork/environment.hpp>
#include <sandfork/limits.hpp>

#include "apps/e2b_server/fields.hpp"
#include "apps/e2b_server/layer_files.hpp"
#include "apps/e2b_server/templates.hpp"

namespace sandfork::e2b_server {

struct Recipe {
  struct Step {
    std::string type{};
    std::vector<std::string> args{};
    std::string files_hash{};
    bool is_forced = false;
  };

  /// Rejects what it could not build.
  static Recipe parse(const Fields& request, const Templates& templates);

  Origin origin{};
  bool is_forced = false;
  std::vector<Step> steps{};
  std::string start_command{};
  std::string ready_command{};
  Limits limits{};
};

struct BuildWatch {
  /// With what the SDKs call it: `base`, a number from 1, or `finalize`.
  std::function<void(const std::string&)> on_step;
  std::function<void(const std::string&)> on_line;
  std::stop_token stop;
};

/// Every step runs with the recipe's limits, and under the project's policy for preparing. The
/// version has no build id yet.
Version build(const Recipe& recipe, const EnvironmentOptions& project, const LayerFiles& files,
              const BuildWatch& watch);

}  // namespace sandfork::e2b_server
