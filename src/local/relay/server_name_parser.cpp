#include "local/relay/server_name_parser.hpp"

#include <algorithm>
#include <utility>

#include "api/values/destination.hpp"
#include "base/errors.hpp"
#include "base/http/headers.hpp"
#include "base/text/strings.hpp"

namespace sandfork::relay {
namespace {

constexpr char kHandshakeRecord = 22;
constexpr std::size_t kClientHello = 1;
constexpr std::size_t kRecordHead = 5;
constexpr std::size_t kHandshakeHead = 4;
constexpr std::size_t kMaxHello = std::size_t{64} << 10U;
constexpr std::string_view kSpace = " \t\r\n\v\f";

[[noreturn]] void refuse_hello() { fail_input("the TLS hello is malformed"); }

/// Reads the fields of a TLS message in order.
class TlsFields {
 public:
  explicit TlsFields(std::string_view bytes) : bytes_(bytes) {}

  bool empty() const { return bytes_.empty(); }
  std::string_view rest() const { return bytes_; }

  std::string_view take(std::size_t count) {
    if (count > bytes_.size()) refuse_hello();
    return std::exchange(bytes_, bytes_.substr(count)).substr(0, count);
  }
  std::size_t number(std::size_t width) {
    std::size_t value = 0;
    for (const char byte : take(width)) value = (value << 8U) | static_cast<unsigned char>(byte);
    return value;
  }
  /// Takes a field that starts with its length.
  TlsFields list(std::size_t width) { return TlsFields(take(number(width))); }

 private:
  std::string_view bytes_;
};

void read_hello_names(TlsFields message, std::vector<std::string>& server_names) {
  constexpr std::size_t kServerName = 0;
  if (message.number(1) != kClientHello) refuse_hello();
  TlsFields hello = message.list(3);
  hello.take(2 + 32);  // The version and the random bytes,
  hello.list(1);       // the session,
  hello.list(2);       // the ciphers
  hello.list(1);       // and the compression.
  if (hello.empty()) return;
  for (TlsFields extensions = hello.list(2); !extensions.empty();) {
    const std::size_t type = extensions.number(2);
    TlsFields extension = extensions.list(2);
    if (type != kServerName) continue;
    for (TlsFields names = extension.list(2); !names.empty();) {
      names.take(1);
      server_names.emplace_back(names.list(2).rest());
    }
  }
}

bool may_be_http(std::string_view first_line) {
  const std::string line = lower_case(first_line);
  return line.find("http/") != std::string::npos ||
         (line.starts_with("get") && line.find("://") != std::string::npos);
}

}  // namespace

std::vector<std::string> server_names_of(const http::RequestHead& head) {
  std::vector<std::string> server_names;
  const auto add = [&](std::string_view authority) {
    const auto [host, port] = split_port(authority);
    // In `name:password@other` the host is `other`, so keep all of a value that has no valid port.
    server_names.emplace_back(port && !parse_number<std::uint16_t>(*port) ? authority : host);
  };
  for (const auto& [name, value] : head.headers) {
    if (lower_case(name) == "host") add(value);
  }
  if (!head.target.starts_with('/') && head.target != "*") {
    std::string_view target = head.target;
    for (const std::string_view scheme : {"http://", "https://"}) {
      if (target.starts_with(scheme)) target.remove_prefix(scheme.size());
    }
    add(target.substr(0, target.find('/')));
  }
  return server_names;
}

std::vector<std::string> ServerNameParser::add(std::string_view bytes) {
  std::vector<std::string> server_names;
  if (state_ == State::other) return server_names;
  unread_ += bytes;
  ScopeGuard give_up([&] { state_ = State::other; });
  if (bytes.empty()) require_whole();
  do {
    if (state_ == State::guessing) guess();
    if (state_ == State::tls) read_tls(server_names);
    if (state_ != State::http) break;
    read_http(server_names);
  } while (state_ == State::guessing);
  give_up.dismiss();
  return server_names;
}

/// Lenient servers take the end of the stream for the end of the head.
void ServerNameParser::require_whole() const {
  if ((state_ == State::http && !has_seen_head_) ||
      (state_ == State::guessing && may_be_http(unread_)))
    fail_input("the HTTP request ends in the middle of its head");
}

void ServerNameParser::give_way_to_another_protocol() {
  if (!may_change_protocol_) fail_input("an HTTP request is followed by data that is not HTTP");
  state_ = State::other;
}

// The protocol is guessed again after each request, since we do not see if an upgrade succeeded.
void ServerNameParser::guess() {
  unread_.erase(0, unread_.find_first_not_of(kSpace));  // Servers skip it.
  const std::string_view text = unread_;
  if (text.starts_with(kHandshakeRecord)) {
    if (text.size() <= kRecordHead) return;
    // The first byte alone may be another protocol's length, but some servers take any TLS version.
    if (text[1] == 3 || text[kRecordHead] == kClientHello) {
      state_ = State::tls;
      return;
    }
  }
  const std::size_t end = text.find('\n');
  const bool has_method =
      is_alphanumeric(text.substr(0, text.find_first_of(kSpace)), "!#$%&'*+-.^_`|~");
  if (has_method && end == std::string_view::npos) {
    if (text.size() > http::kMaxHead)
      fail_input("what may be an HTTP request has a line over 64 KiB");
  } else if (text.starts_with("PRI * HTTP/2")) {
    fail_input("HTTP/2 without TLS hides the server name");
  } else if (has_method && may_be_http(text.substr(0, end))) {
    state_ = State::http;
  } else {
    give_way_to_another_protocol();
  }
}

void ServerNameParser::read_tls(std::vector<std::string>& server_names) {
  while (unread_.size() >= kRecordHead) {
    if (unread_[0] != kHandshakeRecord || hello_.size() > kMaxHello) refuse_hello();
    const std::size_t length = TlsFields(std::string_view(unread_).substr(3)).number(2);
    if (unread_.size() < kRecordHead + length) return;
    hello_.append(unread_, kRecordHead, length);
    unread_.erase(0, kRecordHead + length);
    if (hello_.size() >= kHandshakeHead &&
        hello_.size() >= kHandshakeHead + TlsFields(std::string_view(hello_).substr(1)).number(3)) {
      read_hello_names(TlsFields(hello_), server_names);
      state_ = State::other;
      return;
    }
  }
}

void ServerNameParser::read_http(std::vector<std::string>& server_names) {
  request_.add(std::exchange(unread_, {}));
  request_.take_body();
  if (const auto* head = request_.head(); head != nullptr && !std::exchange(has_seen_head_, true)) {
    std::ranges::move(server_names_of(*head), std::back_inserter(server_names));
    may_change_protocol_ = head->method == "CONNECT" || http::find_header(head->headers, "upgrade");
  }
  if (!request_.is_done()) return;
  unread_ = request_.rest();
  request_ = {};
  has_seen_head_ = false;
  state_ = State::guessing;
}

}  // namespace sandfork::relay
