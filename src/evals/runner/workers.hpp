#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <string>

#include <sandfork/evals.hpp>

namespace sandfork::evals {

/// Runs numbered jobs, some at once, and tells the caller how they go.
class Workers {
 public:
  explicit Workers(const EvalOptions& options) : options_(&options) {}

  /// In order. Returns early if it is stopped. What a job throws ends all, and is thrown here.
  /// `done` follows the count in the progress, as in "3 of 8 attempts done".
  void run(std::size_t count, const std::string& done,
           const std::function<void(std::size_t job, const std::stop_token& stop)>& job);
  /// These three are for the jobs. The first puts the eval's name before each message.
  TaskOptions task_for(const std::string& eval, const std::stop_token& stop);
  void tell(const Progress& progress);
  void report(const Attempt& attempt);

 private:
  const EvalOptions* options_;
  std::mutex mutex_;
};

}  // namespace sandfork::evals
