// Gives an agent temporary routes for one turn, whatever the sandbox's policy: to its model, its
// MCP servers and the trace receiver.
#pragma once

#include <optional>
#include <string>

#include <sandfork/events.hpp>
#include <sandfork/sandbox.hpp>

#include "agents/core/definition.hpp"
#include "agents/mock_model/mock_model.hpp"
#include "agents/tracing/trace_receiver.hpp"

namespace sandfork::agents {

/// Watches an agent's requests to its model through the broker. It learns what a killed agent
/// cannot report: how many tokens it used, and whether the API was rejecting it.
class ModelWatch {
 public:
  struct Failure {
    /// The ending that the failure implies: `outage` or `fault`.
    Ending ending = Ending::outage;
    /// A phrase that follows "the model's API", such as "answered 429".
    std::string what{};
    Timeout retry_after{};
    Time time{};
  };
  struct Findings {
    TokenUsage usage{};
    /// The failure of the latest request, if the agent may still have been waiting to retry it.
    std::optional<Failure> failure{};
  };

  /// An empty `base_url` means every request that has the path of a model's API.
  ModelWatch(const Sandbox& sandbox, const std::string& base_url);

  /// Returns the findings. Call it once, after the agent's routes have been removed.
  Findings finish();

 private:
  void note(const BrokeredRequest& request);

  const Sandbox* sandbox_;
  std::string prefix_;
  Findings findings_;
  /// The observer is declared last, so that its thread ends before the other members.
  std::optional<Observation> observation_;
};

inline constexpr const char* kTracesVariable = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT";

/// Where a conversation's model is. One of `real`, `script` and `replay` is set if it needs one.
struct ModelSource {
  static ModelSource read(const Definition& definition, const ModelOptions& options);

  bool is_scripted() const { return script || replay; }

  std::optional<Route> real{};
  std::optional<Script> script{};
  std::optional<Recording> replay{};
  std::filesystem::path record{};
};

class TurnAccess {
 public:
  /// A replay moves `position` to the conversation that it follows.
  TurnAccess(const Definition& definition, const ModelSource& model, const Sandbox& sandbox,
             const std::string& prompt, TurnPosition& position);

  const Env& env() const { return env_; }
  /// Removes the routes, and returns what the broker saw of the model. Call it at most once.
  ModelWatch::Findings findings();
  /// Adds the spans to the turn, and fails if the script or the recording lacked an answer. A turn
  /// that errored is not recorded, so that it cannot hide a good recording.
  void finish(Turn& turn);

 private:
  std::optional<Route> open_model(const Definition& definition, const ModelSource& model,
                                  const std::string& prompt, TurnPosition& position);

  std::optional<MockModel> mock_model_;
  std::optional<TraceReceiver> traces_;
  std::optional<ModelRecorder> recorder_;
  std::optional<ModelWatch> watch_;
  /// The routes are declared last, so that they are removed before their servers stop.
  std::optional<Loan> temporary_routes_;
  Env env_;
};

}  // namespace sandfork::agents
