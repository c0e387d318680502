// Declares the mock model, a server on loopback that takes the place of a model's API, and the two
// sources of its answers: scripts and recordings.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <sandfork/sandbox.hpp>

#include "agents/mock_model/model_wire.hpp"
#include "base/http/server.hpp"
#include "base/json/json.hpp"

namespace sandfork::agents {

struct DelayedResponse : http::Response {
  // NOLINTNEXTLINE(google-explicit-constructor): most responses have no delay.
  DelayedResponse(http::Response response, std::chrono::milliseconds time = {})
      : http::Response(std::move(response)), delay(time) {}

  /// How long the server waits before it sends the response.
  std::chrono::milliseconds delay;
};

/// Answers the requests of one turn, one at a time, or throws. `path` has no query.
using Answerer = std::function<DelayedResponse(const std::string& path, const Json& request)>;

class MockModel {
 public:
  explicit MockModel(Answerer answerer);
  MockModel(const MockModel&) = delete;
  MockModel& operator=(const MockModel&) = delete;
  ~MockModel() { closing_.request_stop(); }

  std::string url() const { return server_.url(); }
  /// Throws the first failure to answer, since an agent may hide it.
  void require_all_answered();

 private:
  http::Response serve(const http::RequestHead& head, const std::string& body);

  std::mutex mutex_;
  Answerer answerer_;
  std::string failure_;
  /// Cancels the delays of responses, which the server would otherwise wait for when it stops.
  std::stop_source closing_;
  http::LoopbackServer server_;
};

/// What a scripted model says. Each turn starts at the top, and each request gets the next reply
/// whose conditions hold.
struct Script {
  struct Step {
    /// The texts that the prompt must contain, that the request must, and that the request must
    /// not.
    std::vector<std::string> prompt{};
    std::vector<std::string> when{};
    std::vector<std::string> unless{};
    ModelReply reply{};
    /// A command to run with whichever shell tool the agent has.
    std::string command{};
    std::optional<ModelFailure> failure{};
    std::optional<TokenUsage> usage{};
    /// How many requests this step answers. 0 means all the rest of the turn.
    int times = 1;
    std::chrono::milliseconds delay{};
    /// Whether it answers subagents, which have a cursor of their own in the script.
    bool is_for_subagents = false;
  };

  static Script read(const std::filesystem::path& file);

  /// Returns the answerer for one turn, which must not outlive the script.
  Answerer answerer(const std::string& prompt) const;

  std::string name{};
  std::vector<Step> steps{};
};

/// Identifies a turn among all those in a recording.
struct TurnPosition {
  std::string conversation{};
  /// A digest of the turn's prompt and of all earlier prompts.
  std::string prompts{};
};

struct Recording {
  static Recording read(const std::filesystem::path& file);

  /// Replays the latest turn with the same prompts, preferring one of the same conversation.
  Answerer answerer(const std::string& prompt, TurnPosition& position) const;

  std::string name{};
  std::vector<Json> turns{};
};

/// Appends one turn to a recording. It saves no request or header, and the broker masks the key.
class ModelRecorder {
 public:
  static void require_writable(const std::filesystem::path& file);

  ModelRecorder(const Sandbox& sandbox, std::string base_url, std::filesystem::path file,
                const std::string& prompt, const TurnPosition& position);

  void finish();

 private:
  void note(const BrokeredRequest& request);

  std::string base_url_;
  std::filesystem::path file_;
  Json turn_;
  /// The responses, ordered by the start of their requests.
  std::multimap<Time, Json> answers_;
  Observation observation_;
};

}  // namespace sandfork::agents
