#include "apps/e2b_server/rpc.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {

constexpr const char* kStreamType = "application/connect+json";
/// The head of each message in a stream is a byte of flags and a four-byte length.
constexpr std::size_t kEnvelopeHead = 5;
constexpr char kEndOfStream = 2;

const char* code_for(int status) {
  switch (status) {
    case 400: return "invalid_argument";
    case 401: return "unauthenticated";
    case 403: return "permission_denied";
    case 404: return "not_found";
    case 409: return "already_exists";
    case 410: return "data_loss";
    case 412: return "failed_precondition";
    case 413:
    case 429:
    case 507: return "resource_exhausted";
    case 501: return "unimplemented";
    case 503: return "unavailable";
    case 504: return "deadline_exceeded";
    default: return "internal";
  }
}

}  // namespace

Rpc::Rpc(ApiExchange& exchange)
    : exchange_(&exchange), is_stream_(exchange.header("content-type").starts_with(kStreamType)) {
  if (!is_stream_ && !exchange.header("content-type").starts_with("application/json"))
    reject(415, "messages must be JSON");
}

bool Rpc::buffer(std::size_t count) {
  if (!body_) body_ = exchange_->body(kMaxUpload);
  while (unread_.size() < count) {
    const std::string piece = body_();
    if (piece.empty()) return false;
    unread_ += piece;
  }
  return true;
}

std::optional<Fields> Rpc::next_request() {
  exchange_->hold_for_json(0);  // The caller is done with the previous message.
  if (!buffer(1)) return std::nullopt;
  std::uint32_t length = 0;
  if (buffer(kEnvelopeHead)) std::memcpy(&length, &unread_[1], sizeof length);
  length = ntohl(length);
  if (length > kMaxMessage) reject(413, "a message can have at most 16 MiB");
  const ScopeGuard give_back([&] { exchange_->hold_for_receiving(0); });
  exchange_->hold_for_receiving(length);
  if (length > kMemoryOfEachRequest) unread_.reserve(length + kMemoryOfEachRequest);
  if (!buffer(kEnvelopeHead + length)) reject(400, "the body ends in the middle of a message");
  std::string received = unread_.substr(kEnvelopeHead + length);
  received.swap(unread_);  // This frees the large buffer when the call returns.
  if (received[0] != 0) reject_unsupported("compressed messages");
  return exchange_->parse(std::string_view(received).substr(kEnvelopeHead, length));
}

Fields Rpc::request() {
  if (!is_stream_) return exchange_->fields(kMaxMessage);
  const auto only = next_request();
  if (!only || buffer(1)) reject(400, "this call takes one message");
  return *only;
}

Timeout Rpc::timeout() const {
  const std::string text = exchange_->header("connect-timeout-ms");
  const auto count = parse_number<std::int64_t>(text.empty() ? "0" : text);
  if (!count) reject(400, "Connect-Timeout-Ms must be a whole number");
  if (*count == 0) return std::nullopt;
  return std::min<std::chrono::milliseconds>(*count * 1ms, kMaxTimeout);
}

void Rpc::send_envelope(char flags, const std::string& text) {
  if (exchange_->sent_status == 0) exchange_->begin(200, {{"Content-Type", kStreamType}});
  const std::uint32_t length = htonl(static_cast<std::uint32_t>(text.size()));
  std::string bytes(kEnvelopeHead, flags);
  std::memcpy(&bytes[1], &length, sizeof length);
  exchange_->connection().send_body(bytes + text);
}

void Rpc::send(const Json& message) {
  // Give back the request's memory, which the handler has freed, since a stream can last for days.
  if (is_stream_) exchange_->hold_for_json(0);
  send_text(message.dump());
}

void Rpc::send_list(const std::string& name, JsonList& list) {
  std::string text = list.finish();
  send_text(text.insert(0, "{" + Json(name).dump() + ":").append("}"));
}

void Rpc::send_text(const std::string& message) {
  if (!is_stream_ && exchange_->sent_status != 0)
    reject(415, "this call needs the content type " + std::string(kStreamType));
  is_stream_ ? send_envelope(0, message) : exchange_->reply_with_text(200, message);
}

void Rpc::await(const Json& keepalive, Deadline deadline,
                const std::function<void(const ReadOptions&)>& wait) {
  const int asked = parse_number<int>(exchange_->header("keepalive-ping-interval")).value_or(50);
  for (;; send(keepalive)) {
    if (has_passed(deadline)) reject(504, "the time limit of the call has passed");
    std::chrono::milliseconds time = std::clamp(asked, 1, 90) * 1s;
    if (deadline)
      time = std::clamp(std::chrono::ceil<decltype(time)>(*deadline - Clock::now()), 1ms, time);
    try {
      wait({time, exchange_->stop()});
      return;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::timeout) throw;
    }
  }
}

void Rpc::finish() {
  if (exchange_->sent_status == 0) send(Json::object());
  if (is_stream_) send_envelope(kEndOfStream, "{}");
}

void Rpc::fail(const HttpError& http_error) {
  const Json error =
      Json::object({{"code", code_for(http_error.status)}, {"message", http_error.what()}});
  if (is_stream_) {
    send_envelope(kEndOfStream, Json::object({{"error", error}}).dump());
    exchange_->sent_status = http_error.status;
  } else if (exchange_->sent_status == 0) {
    exchange_->reply(http_error.status, error);
  }
}

}  // namespace sandfork::e2b_server
