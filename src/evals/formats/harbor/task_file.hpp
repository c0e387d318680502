// A Harbor task as its folder describes it. Like Harbor, this ignores keys that it does not know.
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

/// The agent's, or the verifier's.
struct Phase {
  Timeout timeout{};
  /// Default: the image's.
  std::string user{};
  NetworkPolicy network{};
  Env env{};
};

struct TaskStep {
  /// These two are empty for a task that has no steps.
  std::string name{};
  std::filesystem::path workdir{};
  std::string instruction{};
  /// Later ones are laid over earlier ones.
  std::vector<std::filesystem::path> tests{};
  std::filesystem::path solution{};
  Phase agent{};
  Phase verifier{};
  std::optional<Healthcheck> healthcheck{};
  Rewards min_rewards{};
};

struct TaskFile {
  /// Fails, and names it, on what we do not support.
  static TaskFile read(const std::filesystem::path& folder);

  /// `environment/`.
  std::filesystem::path context{};
  std::string docker_image{};
  std::chrono::milliseconds build_timeout{};
  std::string workdir{};
  std::string skills_dir{};
  Limits limits{};
  NetworkPolicy network{};
  /// These two are as in `CreateOptions`.
  Env env{};
  Env host_env{};
  std::optional<Healthcheck> healthcheck{};
  std::vector<TaskStep> steps{};
  /// Otherwise the mean of the steps counts.
  bool counts_final_step = false;
  /// The names of the host's variables that the file reads.
  std::vector<std::string> variables{};
};

}  // namespace sandfork::evals
