// Parses the description of an E2B template build, and runs its steps through our template cache.
#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include <sandfork/environment.hpp>
#include <sandfork/limits.hpp>

#include "apps/e2b_server/fields.hpp"
#include "apps/e2b_server/templates.hpp"
#include "base/http/body.hpp"
#include "base/sys/fd.hpp"

namespace sandfork::e2b_server {

/// Stores the archives for `COPY` steps, under the hashes that clients gave them.
class BuildFiles {
 public:
  /// Removes the archives that have not been used for 30 days.
  explicit BuildFiles(int state_folder);

  bool has(const std::string& hash) const;
  void store(const std::string& hash, const http::Pieces& archive) const;
  Fd open(const std::string& hash) const;

  /// Returns a part of a step's cache key. A forced step gets a new one, so that later builds reuse
  /// its new result and not the old.
  std::string generation(const std::string& step, bool is_forced) const;

 private:
  Fd folder_;
};

struct BuildSpec {
  struct Step {
    std::string type{};
    std::vector<std::string> args{};
    std::string files_hash{};
    bool is_forced = false;
  };

  /// Rejects a request that the server could not build.
  static BuildSpec parse(const Fields& request, const Templates& templates);

  TemplateOrigin origin{};
  bool is_forced = false;
  std::vector<Step> steps{};
  std::string start_command{};
  std::string ready_command{};
  Limits limits{};
};

struct BuildObserver {
  /// Gets the SDKs' name for each step as it starts: `base`, a number from 1, or `finalize`.
  std::function<void(const std::string&)> on_step;
  std::function<void(const std::string&)> on_line;
  std::stop_token stop;
};

/// Runs each step with the build's limits, and under the project's network policy for preparing.
/// The version that it returns has no build id yet.
TemplateVersion build(const BuildSpec& spec, const EnvironmentOptions& project,
                      const BuildFiles& files, const BuildObserver& observer);

}  // namespace sandfork::e2b_server
