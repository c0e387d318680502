#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>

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

/// Answers the requests of one turn, one at a time. `path` has no query. It throws if it cannot.
using Answerer = std::function<DelayedResponse(const std::string& path, const Json& request)>;

/// A server on loopback that takes the place of a model.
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
  /// Ends the delays, for which the server would wait.
  std::stop_source closing_;
  http::LoopbackServer server_;
};

}  // namespace sandfork::agents
