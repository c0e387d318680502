#include "base/http/server_connection.hpp"

#include <sys/socket.h>

#include <array>
#include <boost/beast/http/basic_parser.hpp>
#include <charconv>
#include <utility>

#include "base/errors.hpp"
#include "base/http/headers.hpp"
#include "base/sys/fd.hpp"
#include "base/text/strings.hpp"

namespace sandfork::http {
namespace {

namespace beast = boost::beast;
using BeastError = beast::error_code;

constexpr std::size_t kMaxHeaders = 500;

[[noreturn]] void refuse_request(const std::string& reason) {
  fail_input("the HTTP request is malformed: " + reason);
}

constexpr const char* kSubject = "an HTTP connection";
using Buffer = std::array<char, std::size_t{16} << 10U>;

}  // namespace

class RequestReader::Parser final : public beast::http::basic_parser<true> {
 public:
  Parser() {
    eager(true);
    header_limit(kMaxHead);
    body_limit(UINT64_MAX);
  }

  RequestHead head;
  std::string body;

 protected:
  void on_request_impl(beast::http::verb, beast::string_view method, beast::string_view target,
                       int version, BeastError&) override {
    head = {.method = method, .target = target, .is_http_1_1 = version == 11};
  }
  void on_field_impl(beast::http::field, beast::string_view name, beast::string_view value,
                     BeastError& outcome) override {
    if (is_header_done()) return;  // Trailers are ignored.
    // The parser's own limit starts afresh with each piece.
    head_size_ += name.size() + value.size() + 4;
    // A short header takes many times its length in memory, so their number is limited too.
    if (head_size_ > kMaxHead || head.headers.size() == kMaxHeaders)
      outcome = beast::http::error::header_limit;
    if (beast::iequals(name, "transfer-encoding")) has_encoding_ = true;
    head.headers.emplace_back(name, value);
  }
  void on_header_impl(BeastError& outcome) override {
    // Servers disagree on where a body with any other transfer encoding ends.
    if (has_encoding_ && (!chunked() || !head.is_http_1_1))
      outcome = beast::http::error::bad_transfer_encoding;
    head.keep_alive = keep_alive() && head.is_http_1_1;
    if (!chunked()) head.length = content_length().value_or(0);
  }
  std::size_t on_body_impl(beast::string_view bytes, BeastError&) override {
    body.append(bytes.data(), bytes.size());
    return bytes.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t, beast::string_view bytes,
                                 BeastError& outcome) override {
    return on_body_impl(bytes, outcome);
  }
  void on_response_impl(int, beast::string_view, int, BeastError&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, BeastError&) override {}
  void on_chunk_header_impl(std::uint64_t, beast::string_view, BeastError&) override {}
  void on_finish_impl(BeastError&) override {}

 private:
  std::size_t head_size_ = 0;
  bool has_encoding_ = false;
};

RequestReader::RequestReader() : parser_(std::make_unique<Parser>()) {}
RequestReader::RequestReader(RequestReader&& other) noexcept = default;
RequestReader& RequestReader::operator=(RequestReader&& other) noexcept = default;
RequestReader::~RequestReader() = default;

void RequestReader::add(std::string_view bytes) {
  if (bytes.empty()) return;
  unread_ += bytes;
  if (is_done()) return;
  BeastError outcome;
  unread_.erase(0,
                parser_->put(boost::asio::const_buffer(unread_.data(), unread_.size()), outcome));
  if (outcome && outcome != beast::http::error::need_more) refuse_request(outcome.message());
  if (is_done()) return;

  // The parser is waiting for a CR LF. Refuse a bare LF, which a lenient server would accept.
  if (unread_.size() > kMaxHead) refuse_request("its head is longer than 64 KiB");
  const std::size_t first_new = unread_.size() - std::min(bytes.size(), unread_.size());
  for (std::size_t at = first_new; (at = unread_.find('\n', at)) != std::string::npos; ++at) {
    if (at == 0 || unread_[at - 1] != '\r') refuse_request("a line does not end with CR LF");
  }
}

const RequestHead* RequestReader::head() const {
  return parser_->is_header_done() ? &parser_->head : nullptr;
}

std::string RequestReader::take_body() { return std::exchange(parser_->body, {}); }

bool RequestReader::is_done() const { return parser_->is_done(); }

void send_all(int socket, std::string_view bytes, Timeout stall_limit) {
  while (!bytes.empty()) {
    const ssize_t count = ::send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (errno != EAGAIN) {
      fail(ErrorCode::cancelled, "the other end of an HTTP connection went away");
    } else if (!wait_for(socket, POLLOUT, {.deadline = deadline_after(stall_limit)})) {
      fail(ErrorCode::timeout, "the other end of an HTTP connection has stopped reading");
    }
  }
}

std::string as_chunk(std::string_view bytes) {
  std::array<char, 16> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(), bytes.size(), 16).ptr;
  return std::string(digits.data(), end).append("\r\n").append(bytes).append("\r\n");
}

bool ServerConnection::receive(Deadline deadline) {
  Buffer buffer{};
  if (has_passed(deadline) || !wait_for(socket_, POLLIN, {.deadline = deadline})) return false;
  const std::size_t count = read_some(socket_, buffer, kSubject);
  reader_.add({buffer.data(), count});
  return count > 0;
}

void ServerConnection::send(std::string_view bytes) const {
  send_all(socket_, bytes, stall_limit_);
}

/// Discards unread bytes. Closing with some unread would reset the connection and lose the answer.
void ServerConnection::drain() const {
  ::shutdown(socket_, SHUT_WR);
  const Deadline deadline = deadline_after(std::chrono::seconds(5));
  Buffer buffer{};
  while (!has_passed(deadline) && wait_for(socket_, POLLIN, {.deadline = deadline})) {
    if (read_some(socket_, buffer, kSubject) == 0) return;
  }
}

std::optional<RequestHead> ServerConnection::next_request() {
  if (is_last_) {
    drain();
    return std::nullopt;
  }
  const RequestReader previous = std::exchange(reader_, {});
  request_ = {};
  has_sent_head_ = false;
  try {
    reader_.add(previous.rest());
    for (const Deadline deadline = deadline_after(stall_limit_); reader_.head() == nullptr;) {
      if (!receive(deadline)) return std::nullopt;
    }
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_input) throw;
    request_.keep_alive = false;
    reply(400, "Bad Request", error.what());
    drain();
    return std::nullopt;
  }
  request_ = *reader_.head();
  owes_continue_ =
      lower_case(find_header(request_.headers, "expect").value_or("")) == "100-continue";
  return request_;
}

std::string ServerConnection::read_body() {
  if (std::exchange(owes_continue_, false)) send("HTTP/1.1 100 Continue\r\n\r\n");
  for (;;) {
    std::string piece = reader_.take_body();
    if (!piece.empty() || reader_.is_done()) return piece;
    if (!receive(deadline_after(stall_limit_)))
      fail(ErrorCode::cancelled, "the client went away in the middle of its request");
  }
}

void ServerConnection::send_head(const ResponseHead& head) {
  has_sent_head_ = true;
  has_body_ = request_.method != "HEAD" && head.status != 204 && head.status != 304;
  is_chunked_ = has_body_ && request_.is_http_1_1 && !find_header(head.headers, "content-length");
  is_last_ = !request_.keep_alive || !reader_.is_done();

  std::string text = "HTTP/1.1 " + std::to_string(head.status) + " " + head.reason + "\r\n";
  for (const auto& [name, value] : head.headers)
    text.append(name).append(": ").append(value).append("\r\n");
  if (is_chunked_) text += "Transfer-Encoding: chunked\r\n";
  if (is_last_) text += "Connection: close\r\n";
  send(text + "\r\n");
}

void ServerConnection::send_body(std::string_view bytes) {
  if (!has_body_ || bytes.empty()) return;
  is_chunked_ ? send(as_chunk(bytes)) : send(bytes);
}

void ServerConnection::finish_response() {
  if (std::exchange(is_chunked_, false)) send(as_chunk(""));
}

std::string ServerConnection::hand_over() {
  has_sent_head_ = true;
  is_last_ = true;
  return reader_.rest();
}

void ServerConnection::reply(int status, const std::string& reason, const std::string& text) {
  const std::string body = "sandfork: " + text + "\n";
  send_head({status,
             reason,
             {{"Content-Type", "text/plain; charset=utf-8"},
              {"Content-Length", std::to_string(body.size())}}});
  send_body(body);
}

}  // namespace sandfork::http
