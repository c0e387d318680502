#include "agents/mock_model/mock_model.hpp"

#include "api/values/destination.hpp"
#include "base/errors.hpp"
#include "base/wait.hpp"

namespace sandfork::agents {

MockModel::MockModel(Answerer answerer)
    : answerer_(std::move(answerer)),
      server_([this](const http::RequestHead& head, const std::string& body) {
        return serve(head, body);
      }) {}

http::Response MockModel::serve(const http::RequestHead& head, const std::string& body) {
  // Agents also ask for lists of models and the like, and carry on after a 404.
  if (head.method != "POST") return error_response(404, "this is a scripted model");
  const DelayedResponse response = [&]() -> DelayedResponse {
    // Requests are answered one at a time, which also bounds the memory that parsing takes.
    const std::scoped_lock lock(mutex_);
    try {
      return answerer_(without_query(head.target), Json::parse(body));
    } catch (const Error& error) {
      if (failure_.empty()) failure_ = error.what();
      return error_response(400, error.what());
    }
  }();
  if (response.delay.count() > 0) sleep_for(response.delay, {.stop = closing_.get_token()});
  return static_cast<const http::Response&>(response);
}

void MockModel::require_all_answered() {
  const std::scoped_lock lock(mutex_);
  if (!failure_.empty()) fail_input(failure_);
}

}  // namespace sandfork::agents
