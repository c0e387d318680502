// Runs template builds on threads, and keeps the status and log of the latest ones in memory.
#pragma once

#include <chrono>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "apps/e2b_server/build_steps.hpp"

namespace sandfork::e2b_server {

/// Builds end when the server does.
class Builds {
 public:
  Builds(EnvironmentOptions project, std::chrono::milliseconds time_limit, Templates& templates,
         const BuildFiles& files)
      : project_(std::move(project)),
        time_limit_(time_limit),
        templates_(&templates),
        files_(&files) {}

  /// Adds a build that waits for `start`, and returns its id.
  std::string register_build(const TemplateRef& name, std::vector<std::string> tags, Limits limits);
  /// Starts a build. As at E2B, running builds of the same template and tag are cancelled.
  void start(const std::string& id, BuildSpec spec);
  /// Takes a template's name or id, with an optional tag. Returns whether a build was cancelled.
  bool cancel_for_template(const std::string& reference);
  /// Returns how many builds were cancelled.
  std::size_t cancel_all();
  /// Returns a build's status, with its log from `first_line` on.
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
    /// A cancelled build has its final status before its thread has finished.
    bool has_busy_thread = false;
    std::jthread thread{};
  };

  Build& require(const std::string& id);
  /// `end_with_error` and `cancel_if` need the mutex. The first returns false for an ended build.
  static bool end_with_error(Build& build, const std::string& reason);
  std::size_t cancel_if(const std::function<bool(const Build&)>& test, const std::string& reason);
  void run(Build& build, const BuildSpec& spec, const std::stop_token& stop);

  EnvironmentOptions project_;
  std::chrono::milliseconds time_limit_;
  Templates* templates_;
  const BuildFiles* files_;
  std::mutex mutex_;
  std::list<Build> builds_;
};

}  // namespace sandfork::e2b_server
