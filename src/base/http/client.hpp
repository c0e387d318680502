// The one HTTP client. It links libcurl, which is slow to load.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/http/server_connection.hpp"
#include "base/sys/fd.hpp"
#include "base/wait.hpp"

struct x509_store_st;

namespace sandfork::http {

/// The message of the failure when `Request::requester` hangs up.
inline constexpr const char* kRequesterLeft = "the client went away";

/// Before the first client. It may be called again.
void start_up();

/// Certificates that are parsed once, for any number of clients. That takes longer than many a
/// request.
using TrustedRoots = std::shared_ptr<x509_store_st>;
TrustedRoots parse_roots(const std::string& pem);

struct Request {
  std::string method = "GET";
  /// Its path is sent as it is.
  std::string url{};
  /// The client adds only `Host`, and what frames the body.
  Headers headers{};
  /// Returns the next piece, and an empty one at the end. Unset if there is no body.
  std::function<std::string()> body{};
  /// Of the body, where it is known.
  std::optional<std::uint64_t> length{};
  /// Empty for none. Unset for the one that our variables name.
  std::optional<std::string> proxy{};
  /// The path of a Unix socket to connect to, whatever host the URL names.
  std::string unix_socket{};
  /// A socket whose peer's leaving cancels the request.
  int requester = -1;
  WaitContext wait_context{};
  /// Undoes the response's `Content-Encoding`, and takes it and `Content-Length` out of the head.
  /// Fails before the head if the body is encoded in any way but gzip or deflate.
  bool decompresses = false;
};

/// Makes one request at a time, and keeps connections for the next. Follows no redirect, and
/// repeats nothing that could have had an effect.
class Client {
 public:
  explicit Client(TrustedRoots roots);
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  /// Gives each part of the response as soon as it has come. Fails with `unavailable`, or with what
  /// a callback threw.
  void send(const Request& request, const std::function<void(ResponseHead)>& on_head,
            const Sink& on_body);

 private:
  TrustedRoots roots_;
  void* connections_;
};

/// A connection to a URL's host, as a `Client` would make it, for a protocol that HTTP only begins.
/// Every call fails with `unavailable` if the connection does.
class Connection {
 public:
  /// `proxy` is as in a `Request`.
  Connection(const std::string& url, const std::optional<std::string>& proxy, TrustedRoots roots,
             WaitContext wait_context);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void send(std::string_view bytes);
  /// Returns how many bytes have come, and 0 at the end.
  std::size_t receive(std::span<char> buffer);

 private:
  struct Parts;
  /// Calls `transfer` until it need not wait for `events`.
  void repeat(short events, const std::function<int()>& transfer);

  std::unique_ptr<Parts> parts_;
};

/// Where a link on the page at `base` leads.
std::string resolve_url(const std::string& base, const std::string& link);

/// For a part of a path or of a query.
std::string url_encoded(std::string_view text);

/// A connection to the server of an `http://` URL, or to `unix_socket` if that is given.
Fd open_connection(const std::string& url, const std::string& unix_socket);

/// A TCP connection through a proxy that speaks plain HTTP or SOCKS. It asks `is_wanted` about once
/// a second, and gives up at a no.
Fd open_tunnel(const std::string& proxy, const std::string& host, std::uint16_t port,
               const std::function<bool()>& is_wanted);

}  // namespace sandfork::http
