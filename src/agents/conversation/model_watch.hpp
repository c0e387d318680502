// What the broker sees of an agent's requests to its model. It knows what an agent that was killed
// can no longer say: how many tokens it used, and whether the API was turning it away.
#pragma once

#include <optional>
#include <string>

#include <sandfork/events.hpp>
#include <sandfork/sandbox.hpp>

namespace sandfork::agents {

class ModelWatch {
 public:
  struct Failure {
    /// `outage` or `fault`.
    Ending ending = Ending::outage;
    /// Such as "answered 429".
    std::string what{};
    Timeout retry_after{};
    Time time{};
  };
  struct Findings {
    TokenUsage usage{};
    /// Set if the latest request failed, and the agent may still have been waiting to repeat it.
    std::optional<Failure> failure{};
  };

  /// With an empty `base_url`, it watches every request that has the path of a model's API.
  ModelWatch(const Sandbox& sandbox, const std::string& base_url);

  /// Call it once, after the agent's routes have been taken back.
  Findings finish();

 private:
  void note(const BrokeredRequest& request);

  const Sandbox* sandbox_;
  std::string prefix_;
  Findings findings_;
  /// Last, so that its thread ends first.
  std::optional<Observation> observation_;
};

}  // namespace sandfork::agents
