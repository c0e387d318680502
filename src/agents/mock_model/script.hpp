#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "agents/mock_model/mock_model.hpp"
#include "agents/mock_model/model_wire.hpp"

namespace sandfork::agents {

/// What a scripted model says. Each turn starts at the top, and each request gets the next reply
/// whose conditions hold.
struct Script {
  struct Step {
    /// Texts that the turn's prompt must hold; that the request must hold; and that it must not.
    std::vector<std::string> prompt{};
    std::vector<std::string> when{};
    std::vector<std::string> unless{};
    ModelReply reply{};
    /// For whichever shell tool the agent has.
    std::string command{};
    std::optional<ModelFailure> failure{};
    std::optional<TokenUsage> usage{};
    /// How many requests get it. 0 means all that are left of the turn.
    int times = 1;
    std::chrono::milliseconds delay{};
    /// It answers subagents, which then keep a place of their own in the script.
    bool is_for_subagents = false;
  };

  static Script read(const std::filesystem::path& file);

  /// It must not outlive the script.
  Answerer answerer(const std::string& prompt) const;

  std::string name{};
  std::vector<Step> steps{};
};

}  // namespace sandfork::agents
