#include "agents/conversation/model_watch.hpp"

#include <algorithm>

#include "agents/core/api_failure.hpp"
#include "agents/core/ending.hpp"
#include "agents/mock_model/model_wire.hpp"
#include "api/values/destination.hpp"
#include "base/errors.hpp"
#include "base/http/fetch.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::agents {
namespace {

using namespace std::chrono_literals;

/// No client that we know pauses for longer between two tries, unless the API asks it to.
constexpr auto kLongestPause = 70s;

bool asks_a_model(const BrokeredRequest& request) {
  const std::string url = without_query(request.url);
  // The others are Gemini's, Vertex's and Bedrock's.
  const auto ends = {"enerateContent",   "awPredict", "/converse",
                     "/converse-stream", "/invoke",   "/invoke-with-response-stream"};
  return request.method == "POST" &&
         (is_model_path(url) ||
          std::ranges::any_of(ends, [&](const char* end) { return url.ends_with(end); }));
}

/// The whole response, or those events of a stream that may hold a usage or an error. They are
/// not parsed yet, so that only one at a time takes that memory.
std::vector<std::string_view> documents_in(const std::string& body) {
  if (trimmed(body).starts_with('{')) return {body};
  std::vector<std::string_view> events;
  for (const std::string_view line : split(body, '\n')) {
    const auto has = [&](std::string_view part) { return line.find(part) != std::string::npos; };
    if (line.starts_with("data:") && (has("_tokens\"") || has("\"error\"")))
      events.push_back(line.substr(line.find(':') + 1));
  }
  return events;
}

/// Whether the API has refused the user's key or account. Any other 4xx says that the agent's
/// request was wrong, and so does the refusal of a key that the agent made up.
bool is_denied(const BrokeredRequest& request) {
  const bool has_our_key = std::ranges::any_of(request.request_headers, [](const auto& header) {
    return header.second.ends_with("-stand-in");
  });
  const int status = request.status;
  return has_our_key && ((status >= 401 && status <= 403) || status == 429 || status >= 500 ||
                         request.response_body.find("credit balance") != std::string::npos);
}

/// `stream_error` is the error that a response with the status 200 ended in, or null.
std::optional<ModelWatch::Failure> failure_of(const BrokeredRequest& request,
                                              const Json& stream_error) {
  ModelWatch::Failure failure{.retry_after = http::retry_after(request.response_headers),
                              .time = std::chrono::system_clock::now()};
  if (request.status >= 400) {
    failure.what = "answered " + std::to_string(request.status);
    failure.ending = ending_of_api_failure(request.status, request.response_body);
    if (failure.ending == Ending::outage || (failure.ending == Ending::fault && is_denied(request)))
      return failure;
  } else if (stream_error.is_object()) {
    failure.what = "failed with " + quote(stream_error["message"].text());
    if (ending_of_api_failure(0, stream_error.dump()) == Ending::outage) return failure;
  } else if (!request.error.empty() && request.error != http::kRequesterLeft) {
    failure.what = "could not be reached: " + printable(request.error);
    return failure;
  }
  return std::nullopt;
}

}  // namespace

ModelWatch::ModelWatch(const Sandbox& sandbox, const std::string& base_url) : sandbox_(&sandbox) {
  if (!base_url.empty()) {
    // The broker shows the origin in its normal form.
    const BaseUrl base = BaseUrl::parse(without_query(base_url));
    prefix_ = base.origin + base.path + "/";
  }
  observation_ = sandbox.network().observe([this](const BrokeredRequest& each) { note(each); });
}

void ModelWatch::note(const BrokeredRequest& request) {
  if (!asks_a_model(request)) return;
  if (!prefix_.empty() && !(request.variable.empty() && request.url.starts_with(prefix_))) return;
  // The agent left before any answer, which says nothing about the API.
  if (request.status == 0 && request.error == http::kRequesterLeft) return;
  TokenUsage usage;
  Json stream_error;
  for (const std::string_view text : documents_in(request.response_body)) {
    const Json document = Json::parse(text);
    for (const Json& part : {document, document["message"], document["response"]}) {
      // A stream reports running totals.
      usage = at_least(usage, usage_on_the_wire(part["usage"]));
      if (part["error"].is_object()) stream_error = part["error"];
    }
  }
  usage.requests = usage.total_tokens() == 0 ? 0 : 1;
  findings_.usage += usage;
  findings_.failure = failure_of(request, stream_error);
}

ModelWatch::Findings ModelWatch::finish() {
  best_effort([&] {
    if (observation_ && sandbox_->info().secrets.empty()) {
      observation_->finish();
    } else {
      // A process that the agent left can keep a request with a secret open for ever. So this waits
      // only for as long as the broker takes to notice that a client has gone.
      sleep_for(500ms);
    }
  });
  observation_.reset();
  std::optional<Failure>& failure = findings_.failure;
  if (failure && std::chrono::system_clock::now() >
                     failure->time + failure->retry_after.value_or(0s) + kLongestPause)
    failure.reset();
  return findings_;
}

}  // namespace sandfork::agents
