#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "apps/e2b_server/recipe.hpp"

namespace sandfork::e2b_server {

/// The latest template builds, each on a thread. They end with the server.
class Builds {
 public:
  Builds(EnvironmentOptions project, std::chrono::milliseconds time_limit, Templates& templates,
         const LayerFiles& files)
      : project_(std::move(project)),
        time_limit_(time_limit),
        templates_(&templates),
        files_(&files) {}

  /// Returns its id.
  std::string announce(const TemplateRef& name, std::vector<std::string> tags, Limits limits);
  /// As at E2B, it cancels the running builds that would give the template one of the same tags.
  void start(const std::string& id, Recipe recipe);
  /// Takes a template's name or id, with a tag if you like. Returns whether there was a build.
  bool cancel_those_of(const std::string& reference);
  /// Returns how many builds there were.
  std::size_t cancel_all();
  /// With the lines of its log from this one on.
  Json status(const std::string& id, std::size_t first_line);

 private:
  struct Build {
    std::string id{};
    TemplateRef name{};
    std::vector<std::string> tags{};
    Limits limits{};
    std::string status = "waiting";
    std::string step{};
    std::string failure{};
    std::vector<std::pair<Time, std::string>> log{};
    /// A build that was cancelled has its last status before its thread has finished.
    bool has_busy_thread = false;
    std::jthread thread{};
  };

  Build& require(const std::string& id);
  /// These two need the mutex. The first returns false if the build has ended already.
  static bool end_with_error(Build& build, const std::string& reason);
  std::size_t cancel_if(const std::function<bool(const Build&)>& test, const std::string& reason);
  void run(Build& build, const Recipe& recipe, const std::stop_token& stop);

  EnvironmentOptions project_;
  std::chrono::milliseconds time_limit_;
  Templates* templates_;
  const LayerFiles* files_;
  std::mutex mutex_;
  std::list<Build> builds_;
};

}  // namespace sandfork::e2b_server
