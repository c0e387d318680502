// Runs numbered jobs on several threads, and serialises their calls to the user's callbacks.
#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <string>

#include <sandfork/evals.hpp>

namespace sandfork::evals {

class JobPool {
 public:
  explicit JobPool(const EvalOptions& options) : options_(&options) {}

  /// Starts the jobs in order, and returns early if it is stopped. An exception from one job stops
  /// all and is rethrown. `done` follows the count in the progress, as in "3 of 8 attempts done".
  void run(std::size_t count, const std::string& done,
           const std::function<void(std::size_t job, const std::stop_token& stop)>& job);
  /// Returns options for a job's work that put the eval's name before each progress message.
  TaskOptions task_for(const std::string& eval, const std::stop_token& stop);
  void tell(const Progress& progress);
  void report(const Attempt& attempt);

 private:
  const EvalOptions* options_;
  std::mutex mutex_;
};

}  // namespace sandfork::evals
