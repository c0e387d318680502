#include "agents/stand_in_model.hpp"

#include "agents/model_wire.hpp"
#include "base/errors.hpp"
#include "base/wait.hpp"
#include "sandbox/destination.hpp"

namespace sandfork::agents {

StandInModel::StandInModel(Answerer answerer)
    : answerer_(std::move(answerer)),
      server_([this](const http::RequestHead& head, const std::string& body) {
        return serve(head, body);
      }) {}

http::Response StandInModel::serve(const http::RequestHead& head, const std::string& body) {
  // Agents look for lists of models and the like, and do without.
  if (head.method != "POST") return error_response(404, "this is a scripted model");
  const DelayedResponse response = [&]() -> DelayedResponse {
    // One at a time, which also bounds the memory that parsing takes.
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

void StandInModel::require_all_answered() {
  const std::scoped_lock lock(mutex_);
  if (!failure_.empty()) fail(ErrorCode::invalid_input, failure_);
}

}  // namespace sandfork::agents
