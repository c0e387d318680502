#include "apps/e2b_server/exchange.hpp"

#include <algorithm>
#include <utility>

#include "apps/e2b_server/http_error.hpp"
#include "base/errors.hpp"
#include "base/http/headers.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {

[[noreturn]] void reject_size(const std::string& what, std::uint64_t limit) {
  reject(413, what + " can have at most " + std::to_string(limit / kMiB) + " MiB");
}

http::Pieces limited(http::Pieces pieces, std::uint64_t limit, const char* what) {
  return [pieces = std::move(pieces), limit, what, total = std::uint64_t{0}]() mutable {
    std::string piece = pieces();
    total += piece.size();
    if (total > limit) reject_size(what, limit);
    return piece;
  };
}

}  // namespace

/// The caller holds the quota's mutex.
bool Quota::Share::take(std::uint64_t amount) {
  const std::uint64_t available = quota_->left_ + amount_;
  if (amount > available) return false;
  if (amount < amount_) quota_->returned_.notify_all();
  quota_->left_ = available - amount;
  amount_ = amount;
  return true;
}

bool Quota::Share::try_resize(std::uint64_t amount) {
  if (amount == amount_) return true;
  const std::scoped_lock lock(quota_->mutex_);
  return take(amount);
}

bool Quota::Share::resize(std::uint64_t amount, std::chrono::seconds longest_wait,
                          const std::stop_token& stop) {
  if (amount_ != 0 || amount == 0) return try_resize(amount);
  std::unique_lock lock(quota_->mutex_);
  return quota_->returned_.wait_for(lock, stop, longest_wait, [&] { return take(amount); });
}

ApiExchange::ApiExchange(http::AcceptedConnection& visit, http::ServerConnection& connection,
                         http::RequestHead head, Capacity& capacity)
    : visit_(&visit),
      connection_(&connection),
      head_(std::move(head)),
      stop_(visit.stop()),
      path_(head_.target.substr(0, head_.target.find('?'))),
      request_(capacity.requests),
      reserved_request_(capacity.reserve_for_calls),
      receiving_(capacity.memory_for_receiving),
      json_(capacity.memory_for_json) {}

void ApiExchange::admit(RequestKind kind) {
  const bool has_room = kind == RequestKind::control || request_.try_resize(1) ||
                        (kind == RequestKind::call && reserved_request_.try_resize(1));
  if (!has_room)
    reject(503, "the server has too many connections; close some, or raise its --max-connections");
  visit_->set_busy(true);
}

std::string ApiExchange::header(const std::string& lower_case_name) const {
  return http::find_header(head_.headers, lower_case_name).value_or("");
}

std::string ApiExchange::query(const std::string& name) const {
  if (path_ == head_.target) return "";
  const std::string_view text = std::string_view(head_.target).substr(path_.size() + 1);
  if (std::cmp_greater_equal(std::ranges::count(text, '&'), kMaxQueryFields))
    reject(400, "a query can have at most 100 fields");
  const auto fields = http::parse_query(text);
  return fields.contains(name) ? fields.at(name) : "";
}

std::optional<std::uint64_t> ApiExchange::query_count(const std::string& name) const {
  const auto count = parse_number<std::uint64_t>(query(name));
  if (!count && !query(name).empty()) reject(400, name + " must be a whole number");
  return count;
}

http::Pieces ApiExchange::body(std::uint64_t limit) const {
  if (head_.length > limit) reject_size("this body", limit);
  http::Pieces sent =
      limited([from = connection_] { return from->read_body(); }, limit, "this body");
  const std::string encoding = lower_case(header("content-encoding"));
  if (encoding.empty() || encoding == "identity") return sent;
  if (encoding != "gzip") reject(415, "a body can be compressed only with gzip");
  return limited(http::gunzipped(std::move(sent)), std::min(limit, kMaxInflated),
                 "once decompressed, this body");
}

Fields ApiExchange::fields(std::uint64_t limit) {
  const http::Pieces pieces = body(limit);
  const ScopeGuard give_back([&] { hold_for_receiving(0); });
  const std::uint64_t longest =
      header("content-encoding").empty() ? head_.length.value_or(limit) : limit;
  std::string text;
  for (std::string piece; !(piece = pieces()).empty();) {
    if (text.size() + piece.size() > kMemoryOfEachRequest) {
      hold_for_receiving(longest);
      text.reserve(longest);
    }
    text += piece;
  }
  return parse(text);
}

void ApiExchange::hold(Quota::Share& share, std::uint64_t bytes) {
  if (!share.resize(bytes > kMemoryOfEachRequest ? bytes : 0, kLongestWaitForMemory, stop_))
    reject(503, "the server's memory for messages is in use; try again, or with less at once");
}

void ApiExchange::hold_for_receiving(std::uint64_t bytes) { hold(receiving_, bytes); }
void ApiExchange::hold_for_json(std::uint64_t bytes) { hold(json_, bytes); }

Fields ApiExchange::parse(std::string_view text) {
  // The parser keeps a long string in several buffers that grow by doubling, and copies it into its
  // error messages. A route keeps the value, a copy, and what it decodes from that.
  constexpr std::uint64_t kCopiesWhileParsing = 10;
  constexpr std::uint64_t kCopiesInUse = 4;
  const std::size_t values = Json::shape_of(text).values;
  if (values > kMaxValues) reject(413, "a message can have at most 50,000 JSON values");
  hold_for_json((kCopiesWhileParsing * text.size()) + (Json::kBytesPerValue * values));
  Fields message = Fields::parse(text);
  hold_for_json((kCopiesInUse * text.size()) + (Json::kBytesPerValue * values));
  return message;
}

void ApiExchange::begin(int status, Headers headers) {
  // A browser must not treat a sandbox's file as a web page.
  headers.emplace_back("X-Content-Type-Options", "nosniff");
  sent_status = status;
  connection_->send_head({status, status < 400 ? "OK" : "Error", std::move(headers)});
}

void ApiExchange::reply(int status, const Json& json, Headers headers) {
  reply_with_text(status, json.dump(), std::move(headers));
}

void ApiExchange::reply_with_text(int status, std::string_view json, Headers headers) {
  headers.emplace_back("Content-Type", "application/json");
  headers.emplace_back("Content-Length", std::to_string(json.size()));
  begin(status, std::move(headers));
  connection_->send_body(json);
}

void JsonList::add(const Json& item) {
  // While the text grows, its old buffer and one of twice the size exist together.
  constexpr std::uint64_t kCopies = 3;
  const std::string text = item.dump();
  const std::uint64_t needed = kCopies * (text_.size() + text.size());
  if (needed > kMemoryForJson) reject(413, "the reply would be too long; ask for less at once");
  exchange_->hold_for_json(needed);
  text_.append(size_++ == 0 ? "" : ",").append(text);
}

std::string JsonList::finish() { return std::move(text_ += ']'); }

}  // namespace sandfork::e2b_server
