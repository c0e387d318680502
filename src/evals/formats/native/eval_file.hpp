// Reads and validates evals/NAME/eval.toml.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "agents/install/repository.hpp"
#include "evals/attempt/attempt_recorder.hpp"
#include "evals/checks/check.hpp"
#include "evals/grading/grading_sandbox.hpp"

namespace sandfork::evals {

struct Prompt {
  /// Returns a callback that gives each of `answers` once. The prompt must outlive it.
  AttemptRecorder::Answerer answerer() const;

  std::string text{};
  /// The answers, in the order of the agent's requests.
  std::vector<std::string> answers{};
  /// The decision on approvals that `answers` does not cover.
  std::optional<bool> approve{};
  bool is_new_session = false;
};

struct EvalFile {
  static EvalFile read(const std::filesystem::path& project, const std::filesystem::path& folder);

  /// Returns the table that `checks[index]` was read from, for a message that names its line.
  environments::Setting table_of(std::size_t index) const { return top["check"].list().at(index); }

  std::filesystem::path folder;
  environments::Setting top;
  std::string skip{};
  Timeout timeout{};
  /// Whether the checks run in the agent's own sandbox.
  bool is_live = false;
  agents::Repository repository{};
  std::vector<Prompt> prompts{};
  std::vector<Check> checks{};
  GradingRules grading{};
};

}  // namespace sandfork::evals
