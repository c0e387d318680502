#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include <sandfork/files.hpp>
#include <sandfork/limits.hpp>

#include "base/json/json.hpp"

namespace sandfork::e2b_server {

struct Watcher;

/// What the server remembers of a sandbox only while both run.
struct Scratch {
  struct Sample {
    Time taken{};
    std::chrono::nanoseconds cpu_time{};
    Json metrics{};
  };

  std::mutex mutex;
  /// By our id: the `envs`, `cwd` and `tag` that each process was started with.
  std::map<std::string, Json> processes;
  std::map<std::string, std::shared_ptr<Watcher>> watchers;
  std::deque<Sample> samples;
};

}  // namespace sandfork::e2b_server
