// The HTTP client, and raw connections through proxies. It links libcurl, which is slow to load.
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

/// Initialises libcurl. Call it before making the first client; further calls are harmless.
void start_up();

/// Certificates that are parsed once for all clients, as parsing takes longer than many a request.
using TrustedRoots = std::shared_ptr<x509_store_st>;
TrustedRoots parse_roots(const std::string& pem);

struct Request {
  std::string method = "GET";
  /// The URL's path is sent as it is, without being normalised.
  std::string url{};
  /// The client adds only `Host` and the headers that frame the body.
  Headers headers{};
  /// Returns the next piece, and an empty one at the end. Unset if there is no body.
  std::function<std::string()> body{};
  /// The length of the body, if it is known.
  std::optional<std::uint64_t> length{};
  /// The proxy's URL. Empty means no proxy, and unset means the one that the environment names.
  std::optional<std::string> proxy{};
  /// The path of a Unix socket to connect to, whatever host the URL names.
  std::string unix_socket{};
  /// The request is cancelled if the peer of this socket hangs up.
  int requester = -1;
  WaitContext wait_context{};
  /// Whether to decompress the response, and remove `Content-Encoding` and `Content-Length` from
  /// its head. An encoding other than gzip or deflate then fails before the head is delivered.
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

/// A connection to a URL's host, made as a `Client` would, for a protocol such as WebSocket. Every
/// call fails with `unavailable` if the connection breaks.
class RawConnection {
 public:
  /// `proxy` means the same as `Request::proxy`.
  RawConnection(const std::string& url, const std::optional<std::string>& proxy, TrustedRoots roots,
                WaitContext wait);
  RawConnection(const RawConnection&) = delete;
  RawConnection& operator=(const RawConnection&) = delete;
  ~RawConnection();

  void send(std::string_view bytes);
  /// Returns how many bytes have come, and 0 at the end.
  std::size_t receive(std::span<char> buffer);

 private:
  struct Parts;
  /// Calls `transfer`, and waits for `events` and calls it again for as long as it would block.
  void repeat(short events, const std::function<int()>& transfer);

  std::unique_ptr<Parts> parts_;
};

/// Returns the URL that a link on the page at `base` leads to.
std::string resolve_url(const std::string& base, const std::string& link);

/// Percent-encodes one part of a path or of a query.
std::string url_encoded(std::string_view text);

/// Connects to the server of an `http://` URL, or to `unix_socket` if that is given.
Fd open_connection(const std::string& url, const std::string& unix_socket);

/// Opens a TCP connection through a proxy that speaks plain HTTP or SOCKS. It calls `is_wanted`
/// about once a second, and gives up if that returns false.
Fd open_tunnel(const std::string& proxy, const std::string& host, std::uint16_t port,
               const std::function<bool()>& is_wanted);

}  // namespace sandfork::http
