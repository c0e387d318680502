// Does what Harbor does in a task's container before and after the agent's work: it starts the
// entrypoint, awaits the health check, runs the verifier and reads the rewards.
#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include <sandfork/sandbox.hpp>

#include "base/wait.hpp"
#include "evals/formats/harbor/task_file.hpp"

namespace sandfork::evals {

class TaskSandbox {
 public:
  TaskSandbox(const TaskFile& task, const Image& image, const Sandbox& sandbox,
              std::stop_token stop);

  /// Starts the image's entrypoint, and waits until the task is healthy.
  void start() const;
  void set_up(const TaskStep& step, bool follows_another);
  void use_network(const NetworkPolicy& policy);
  /// Adds the step's tests, and removes earlier rewards.
  void prepare_verifier(const TaskStep& step);
  /// Runs the tests after `prepare_verifier`. All that they print is in `out`.
  RunResult run_verifier(const TaskStep& step) const;

 private:
  RunResult run(const std::string& script, const std::string& user, Timeout timeout = {},
                const Env& env = {}) const;
  void start_entrypoint() const;
  void await_quiet(Clock::time_point deadline) const;
  void await_health(const std::optional<Healthcheck>& check, const std::string& user) const;

  const TaskFile* task_;
  const Image* image_;
  const Sandbox* sandbox_;
  std::stop_token stop_;
  NetworkPolicy policy_;
};

bool has_reward(const Files& files);
/// Reads `reward.json`, or else `reward.txt`. It refuses what Harbor refuses, and names the cause.
Rewards read_rewards(const Files& files);
/// Returns the rewards that decide the verdict: the key `reward` if it exists, and otherwise all.
Rewards deciding(const Rewards& rewards);

}  // namespace sandfork::evals
