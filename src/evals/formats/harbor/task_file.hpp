// Reads a Harbor task from its folder. Like Harbor, it ignores keys that it does not know.
#pragma once

#include <chrono>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/sandbox.hpp>

namespace sandfork::evals {

using Rewards = std::map<std::string, double>;

struct Healthcheck {
  std::string command{};
  std::chrono::milliseconds interval{};
  std::chrono::milliseconds timeout{};
  std::chrono::milliseconds start_period{};
  std::chrono::milliseconds start_interval{};
  std::int64_t retries = 0;
};

/// The settings for the agent's work, or for the verifier's.
struct Phase {
  Timeout timeout{};
  /// Empty for the image's default user.
  std::string user{};
  NetworkPolicy network{};
  Env env{};
};

struct TaskStep {
  /// `name` and `workdir` are empty for a task that has no steps.
  std::string name{};
  std::filesystem::path workdir{};
  std::string instruction{};
  /// The folders of tests. Later folders are copied over earlier ones.
  std::vector<std::filesystem::path> tests{};
  std::filesystem::path solution{};
  Phase agent{};
  Phase verifier{};
  std::optional<Healthcheck> healthcheck{};
  Rewards min_rewards{};
};

struct TaskFile {
  /// Fails on a feature that sandfork does not support, and names it.
  static TaskFile read(const std::filesystem::path& folder);

  /// The task's `environment/` folder.
  std::filesystem::path context{};
  std::string docker_image{};
  std::chrono::milliseconds build_timeout{};
  std::string workdir{};
  std::string skills_dir{};
  Limits limits{};
  NetworkPolicy network{};
  /// `env` and `host_env` mean what they do in `CreateOptions`.
  Env env{};
  Env host_env{};
  std::optional<Healthcheck> healthcheck{};
  std::vector<TaskStep> steps{};
  /// Whether only the last step's reward counts, instead of the mean of all steps.
  bool counts_final_step = false;
  /// The names of the host's variables that the file reads.
  std::vector<std::string> variables{};
};

}  // namespace sandfork::evals
