// What an agent may reach during a turn, whatever the sandbox's policy: its model, its MCP servers
// and the trace receiver.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agents/conversation/model_watch.hpp"
#include "agents/core/definition.hpp"
#include "agents/core/login.hpp"
#include "agents/mock_model/recording.hpp"
#include "agents/mock_model/script.hpp"
#include "agents/tracing/trace_receiver.hpp"

namespace sandfork::agents {

inline constexpr const char* kTracesVariable = "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT";

/// Where a conversation's model is. One of the first three, unless the agent needs none.
struct ModelSource {
  static ModelSource read(const Definition& definition, const ModelOptions& options);

  bool is_scripted() const { return script || replay; }

  std::optional<Route> real{};
  std::optional<Script> script{};
  std::optional<Recording> replay{};
  std::filesystem::path record{};
};

class Access {
 public:
  /// A replay moves `position` to the conversation that it follows.
  Access(const Definition& definition, const ModelSource& model, const Sandbox& sandbox,
         const std::string& prompt, Position& position);

  const Env& env() const { return env_; }
  /// Takes the routes back, and returns what the broker saw of the model. Call it at most once.
  ModelWatch::Findings findings();
  /// Adds the spans. Fails if the script or the recording had no answer to a request.
  /// A turn that errored is not recorded, so that it hides no good one.
  void finish(Turn& turn);

 private:
  std::optional<Route> open_model(const Definition& definition, const ModelSource& model,
                                  const std::string& prompt, Position& position);

  std::optional<MockModel> stand_in_;
  std::optional<TraceReceiver> traces_;
  std::optional<Recorder> recorder_;
  std::optional<ModelWatch> watch_;
  /// Last, so that it ends first.
  std::optional<Loan> loan_;
  Env env_;
};

}  // namespace sandfork::agents
