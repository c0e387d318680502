// evals/NAME/eval.toml, as it is written.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "agents/install/repository.hpp"
#include "evals/attempt/attempt_recorder.hpp"
#include "evals/checks/check.hpp"
#include "evals/grading/grading.hpp"

namespace sandfork::evals {

struct Prompt {
  /// It refers to this prompt, and gives each of its `answers` once.
  AttemptRecorder::Answerer answerer() const;

  std::string text{};
  /// In the order of the agent's requests.
  std::vector<std::string> answers{};
  /// For the approvals that come after those.
  std::optional<bool> approve{};
  bool is_new_session = false;
};

struct EvalFile {
  static EvalFile read(const std::filesystem::path& project, const std::filesystem::path& folder);

  /// The table that `checks[index]` was read from, for a message that names its line.
  environments::Setting table_of(std::size_t index) const { return top["check"].list().at(index); }

  std::filesystem::path folder;
  environments::Setting top;
  std::string skip{};
  Timeout timeout{};
  /// Its checks run in the agent's own sandbox.
  bool is_live = false;
  agents::Repository repository{};
  std::vector<Prompt> prompts{};
  std::vector<Check> checks{};
  GradingRules grading{};
};

}  // namespace sandfork::evals
