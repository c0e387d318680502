#include "remote/core/api_client.hpp"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "api/values/destination.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/http/fetch.hpp"
#include "base/http/headers.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"

namespace sandfork::remote {
namespace {

constexpr std::size_t kLongestReply = std::size_t{32} << 20U;
constexpr std::size_t kMostIdleClients = 32;
constexpr int kTooManyRequests = 429;

bool is_tls(const std::string& url) { return lower_case(url).starts_with("https:"); }

ErrorCode code_for(int status) {
  switch (status) {
    case 401: return ErrorCode::authentication;
    case 402:
    case 413: return ErrorCode::exhausted;
    case 403: return ErrorCode::permission;
    case 404:
    case 410: return ErrorCode::not_found;
    case 408: return ErrorCode::unavailable;
    case 409: return ErrorCode::conflict;
    case kTooManyRequests: return ErrorCode::rate_limited;
    default: return status / 100 == 4 ? ErrorCode::invalid_input : ErrorCode::unavailable;
  }
}

std::string message_in(const std::string& body) {
  const Json json = Json::parse(body);
  for (const Json& place :
       {json["message"], json["error"]["message"], json["error"], json["errors"]}) {
    if (!place.is_null()) return place.display();
  }
  return body;
}

void set_body(http::Request& request, const ApiRequest& call, const std::string& json) {
  const bool is_json = !call.json.is_null();
  if (is_json && !http::find_header(request.headers, "content-type"))
    request.headers.emplace_back("Content-Type", "application/json");
  request.body = call.stream;
  if (call.stream || (!is_json && !call.bytes && call.method != "POST")) return;
  std::string_view left = is_json ? json : call.bytes.value_or("");
  request.length = left.size();
  request.body = [left]() mutable {
    const std::string_view piece = left.substr(0, kChunkSize);
    left.remove_prefix(piece.size());
    return std::string(piece);
  };
}

bool is_rejection(const Error& error) {
  using enum ErrorCode;
  return error.code() == rate_limited || error.code() == authentication ||
         error.code() == exhausted;
}

}  // namespace

bool is_on_loopback(std::string_view url) {
  url.remove_prefix(std::min(url.find("//") + 2, url.size()));
  const std::string_view host = split_port(url.substr(0, url.find_first_of("/?"))).host;
  const auto address = IpAddress::parse(host);
  return host == "localhost" || host == "::1" ||
         (address && Subnet::of("127.0.0.0/8").contains(*address));
}

ApiClient::ApiClient(Endpoint endpoint) : endpoint_(std::move(endpoint)) {
  trying_to("use the base URL of " + endpoint_.name, [&] { BaseUrl::parse(endpoint_.base_url); });
}

std::string ApiClient::url_of(const ApiRequest& call) const {
  std::string url =
      call.path.empty() || call.path.starts_with('/') ? endpoint_.base_url + call.path : call.path;
  const auto add = [&](const Headers& query) {
    for (const auto& [name, value] : query) {
      if (value.empty()) continue;
      url += url.find('?') == std::string::npos ? '?' : '&';
      url.append(name).append("=").append(http::url_encoded(value));
    }
  };
  add(call.query);
  if (!call.is_anonymous) add(endpoint_.query);
  return url;
}

std::unique_ptr<http::Client> ApiClient::take_client(const std::string& url) const {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(process_, ::getpid()) != ::getpid()) {
    // After a fork the clients are the parent's, and closing one would end its TLS session too.
    for (auto& kind : idle_) {
      for (auto& client : std::exchange(kind, {})) std::ignore = client.release();
    }
  }
  auto& idle = idle_.at(is_tls(url) ? 1 : 0);
  if (idle.empty()) return std::make_unique<http::Client>(http::roots_for(url));
  auto client = std::move(idle.back());
  idle.pop_back();
  return client;
}

ApiReply ApiClient::attempt(const ApiRequest& call) const {
  http::Request request{.method = call.method,
                        .url = url_of(call),
                        .headers = call.headers,
                        .unix_socket = endpoint_.unix_socket,
                        .wait_context = call.wait};
  // Header values are validated, because some, such as tokens, come from the service.
  for (const auto& [name, value] : call.headers) validated_key("the header " + name, value);
  if (!call.is_anonymous)
    std::ranges::copy(endpoint_.credentials, std::back_inserter(request.headers));
  request.headers.emplace_back("User-Agent", "sandfork");
  if (is_on_loopback(request.url) || !request.unix_socket.empty()) request.proxy = "";
  const std::string json = call.json.is_null() ? "" : call.json.dump();
  set_body(request, call, json);
  if (const Deadline limit = deadline_after(call.limit))
    request.wait_context.deadline = std::min(*limit, call.wait.deadline.value_or(*limit));

  ApiReply reply;
  auto client = take_client(request.url);
  try {
    client->send(
        request, [&](http::ResponseHead head) { reply = {head.status, std::move(head.headers)}; },
        [&](std::string_view bytes) {
          call.on_body&& reply.status / 100 == 2 ? call.on_body(bytes) : void(reply.body += bytes);
          if (reply.body.size() > kLongestReply)
            fail(ErrorCode::exhausted, endpoint_.name + " sent a reply of more than 32 MiB");
        });
  } catch (const Error& error) {
    call.wait.require();
    if (error.code() == ErrorCode::timeout && call.limit) {
      fail(ErrorCode::unavailable,
           endpoint_.name + " gave no answer in " + format_duration(*call.limit));
    }
    if (error.code() != ErrorCode::unavailable) throw;
    fail(error.code(),
         "the request to " + endpoint_.name + " failed: " + masked(error.what(), call));
  }
  const std::scoped_lock lock(mutex_);
  auto& idle = idle_.at(is_tls(request.url) ? 1 : 0);
  if (idle.size() < kMostIdleClients) idle.push_back(std::move(client));
  return reply;
}

std::string ApiClient::masked(std::string_view words, const ApiRequest& call) const {
  Env secrets(endpoint_.credentials.begin(), endpoint_.credentials.end());
  secrets.insert(call.headers.begin(), call.headers.end());
  secrets.erase("Content-Type");
  constexpr std::size_t kLongest = 500;
  return printable(
      http::without_keys(std::string(trimmed(words)), call.path, secrets).substr(0, kLongest));
}

std::string ApiClient::required(const Json& value, const std::string& what) const {
  if (value.text().empty()) fail(ErrorCode::unavailable, endpoint_.name + "'s reply lacks " + what);
  return value.text();
}

ApiError ApiClient::refusal(const ApiRequest& call, const ApiReply& reply) const {
  const std::string words = masked(message_in(reply.body), call);
  std::string message = endpoint_.name + " answered " + std::to_string(reply.status) +
                        (words.empty() ? "" : ": " + words);
  if (reply.status == 403 && !endpoint_.advice_for_403.empty())
    return {ErrorCode::authentication, message + "; " + endpoint_.advice_for_403, reply.status};
  const ErrorCode code = code_for(reply.status);
  if (code == ErrorCode::authentication) message += "; check the key with `sandfork providers`";
  return {code, message, reply.status};
}

ApiReply ApiClient::send(const ApiRequest& call,
                         const std::function<void(const ApiReply&)>& check) const {
  const bool is_repeatable =
      call.is_repeatable || call.method == "GET" || call.method == "PUT" || call.method == "DELETE";
  bool may_have_acted = false;
  for (Backoff backoff;;) {
    ApiReply reply;
    try {
      reply = attempt(call);
      if (reply.status / 100 != 2) throw refusal(call, reply);
      if (check) check(reply);
      return reply;
    } catch (const Error& error) {
      const bool may_repeat = reply.status == kTooManyRequests ||
                              (is_repeatable && error.code() == ErrorCode::unavailable);
      may_have_acted |= error.code() == ErrorCode::unavailable && call.method == "POST";
      if (may_repeat && !call.stream && !call.on_body &&
          backoff.pause(call.wait, http::retry_after(reply.headers)))
        continue;
      // An earlier try may have had its effect, so the caller must not take this for a refusal.
      if (may_have_acted && is_rejection(error))
        fail(ErrorCode::unavailable,
             error.what() + std::string(", after a try that got no answer"));
      throw;
    }
  }
}

Json ApiClient::json(const ApiRequest& call, Headers* headers) const {
  Json json;
  ApiReply last = send(call, [&](const ApiReply& reply) {
    json = Json::parse(reply.body);
    if (json.is_null()) fail(ErrorCode::unavailable, endpoint_.name + "'s reply is not JSON");
  });
  if (headers != nullptr) *headers = std::move(last.headers);
  return json;
}

Json ApiClient::json_if_found(const ApiRequest& call) const {
  try {
    return json(call);
  } catch (const ApiError& error) {
    if (error.code() != ErrorCode::not_found) throw;
    return {};
  }
}

void ApiClient::send_unless(ErrorCode expected, const ApiRequest& call) const {
  try {
    send(call);
  } catch (const ApiError& error) {
    if (error.code() != expected) throw;
  }
}

void for_each_page(const std::function<std::string(const std::string&)>& read_page) {
  constexpr std::size_t kMostPages = 10'000;
  std::set<std::string> seen;
  for (std::string cursor; !(cursor = read_page(cursor)).empty();) {
    if (!seen.insert(cursor).second || seen.size() > kMostPages)
      fail(ErrorCode::unavailable, "the service's list of pages does not end");
  }
}

void poll_until(const std::function<bool()>& is_done, const std::string& what,
                const WaitContext& wait, std::chrono::seconds limit) {
  const Deadline deadline = deadline_after(limit);
  for (auto pause = 20ms; !is_done();
       pause = std::min<std::chrono::milliseconds>(pause * 3 / 2, 1s)) {
    if (has_passed(deadline))
      fail(ErrorCode::unavailable,
           "gave up after " + format_duration(limit) + " waiting for " + what);
    sleep_for(pause, wait);
  }
}

}  // namespace sandfork::remote
