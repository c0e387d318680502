#include "base/http/request_reader.hpp"

#include <boost/beast/http/basic_parser.hpp>
#include <utility>

#include "base/errors.hpp"

namespace sandfork::http {
namespace {

namespace beast = boost::beast;
using Outcome = beast::error_code;

constexpr std::size_t kMaxHeaders = 500;

[[noreturn]] void refuse_request(const std::string& reason) {
  fail(ErrorCode::invalid_input, "the HTTP request is malformed: " + reason);
}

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
                       int version, Outcome&) override {
    head = {.method = method, .target = target, .is_http_1_1 = version == 11};
  }
  void on_field_impl(beast::http::field, beast::string_view name, beast::string_view value,
                     Outcome& outcome) override {
    if (is_header_done()) return;  // A trailer.
    // The parser's own limit starts afresh with each piece.
    head_size_ += name.size() + value.size() + 4;
    // A short header takes many times its length in memory, so their number is limited too.
    if (head_size_ > kMaxHead || head.headers.size() == kMaxHeaders)
      outcome = beast::http::error::header_limit;
    if (beast::iequals(name, "transfer-encoding")) has_encoding_ = true;
    head.headers.emplace_back(name, value);
  }
  void on_header_impl(Outcome& outcome) override {
    // Servers differ on where such a body ends.
    if (has_encoding_ && (!chunked() || !head.is_http_1_1))
      outcome = beast::http::error::bad_transfer_encoding;
    head.keep_alive = keep_alive() && head.is_http_1_1;
    if (!chunked()) head.length = content_length().value_or(0);
  }
  std::size_t on_body_impl(beast::string_view bytes, Outcome&) override {
    body.append(bytes.data(), bytes.size());
    return bytes.size();
  }
  std::size_t on_chunk_body_impl(std::uint64_t, beast::string_view bytes,
                                 Outcome& outcome) override {
    return on_body_impl(bytes, outcome);
  }
  void on_response_impl(int, beast::string_view, int, Outcome&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, Outcome&) override {}
  void on_chunk_header_impl(std::uint64_t, beast::string_view, Outcome&) override {}
  void on_finish_impl(Outcome&) override {}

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
  Outcome outcome;
  unread_.erase(0,
                parser_->put(boost::asio::const_buffer(unread_.data(), unread_.size()), outcome));
  if (outcome && outcome != beast::http::error::need_more) refuse_request(outcome.message());
  if (is_done()) return;

  // What is left is lines whose end the parser is waiting for. A lenient server would not be.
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

}  // namespace sandfork::http
