// The judge: a model that scores an attempt's transcript and diff. It is called from the host.
#pragma once

#include <optional>
#include <string>

#include <sandfork/agent.hpp>

#include "agents/mock_model/mock_model.hpp"
#include "evals/checks/check.hpp"

namespace sandfork::evals {

/// Returns where the key and the base URL of a judge without a script come from.
ModelApi api_of(const JudgeOptions& options);

class Judge {
 public:
  /// Fails if the experiment has no judge, or if the judge lacks its key or its script.
  explicit Judge(const Experiment& experiment);

  bool has_prices() const { return prices_.has_value(); }

  /// Retries after an outage or an answer with no score. Adds to the attempt's `judge_usage`.
  Judgement ask(const std::string& question, Attempt& attempt, const std::stop_token& stop) const;

 private:
  Json complete(const std::string& question, const std::string& text,
                const std::stop_token& stop) const;
  Json complete_despite_outages(const std::string& question, const std::string& text,
                                const std::stop_token& stop) const;
  TokenUsage usage_in(const Json& response) const;

  std::string model_;
  bool is_anthropics_ = false;
  std::optional<Prices> prices_;
  std::optional<agents::Script> script_;
  Route route_;
};

}  // namespace sandfork::evals
