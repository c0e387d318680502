#include "base/http/server_connection.hpp"

#include <sys/socket.h>

#include <array>
#include <charconv>
#include <utility>

#include "base/errors.hpp"
#include "base/http/headers.hpp"
#include "base/sys/fd.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::http {
namespace {

constexpr const char* kSubject = "an HTTP connection";
using Buffer = std::array<char, std::size_t{16} << 10U>;

}  // namespace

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

/// Closing with bytes unread would reset the connection, and the client might miss its answer.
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
