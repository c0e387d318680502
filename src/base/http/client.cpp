#include "base/http/client.hpp"

#include <curl/curl.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <array>
#include <exception>
#include <utility>

#include "base/errors.hpp"
#include "base/http/headers.hpp"
#include "base/text/strings.hpp"

namespace sandfork::http {
namespace {

template <auto Free>
struct Freeing {
  void operator()(auto* pointer) const { Free(pointer); }
};
template <class T, auto Free>
using Owned = std::unique_ptr<T, Freeing<Free>>;

/// An "easy handle" of libcurl, which makes one request or connection.
class CurlHandle {
 public:
  CurlHandle(const std::string& url, const std::optional<std::string>& proxy) {
    if (!handle_) throw std::bad_alloc();
    set(CURLOPT_ERRORBUFFER, detail_.data());
    set(CURLOPT_URL, url.c_str());
    if (proxy) {
      set(CURLOPT_PROXY, proxy->c_str());
      set(CURLOPT_NOPROXY, "");
    }
    set(CURLOPT_PROTOCOLS_STR, "http,https");
    set(CURLOPT_NOSIGNAL, 1L);
    set(CURLOPT_CONNECTTIMEOUT, 30L);
    set(CURLOPT_TCP_KEEPALIVE, 1L);
  }

  CURL* get() const { return handle_.get(); }

  template <class Value>
  void set(CURLoption option, Value value) {
    require(curl_easy_setopt(get(), option, value));
  }

  void require(CURLcode code) const {
    if (code == CURLE_OK) return;
    if (code == CURLE_ABORTED_BY_CALLBACK)
      fail(ErrorCode::cancelled, "the connection is no longer wanted");
    // libcurl's message would quote the proxy's URL, with its password.
    if (code == CURLE_COULDNT_RESOLVE_PROXY)
      fail(ErrorCode::unavailable,
           "the proxy's URL is malformed, or its name is unknown; check the proxy variables");
    fail(ErrorCode::unavailable,
         printable(detail_[0] != '\0' ? detail_.data() : curl_easy_strerror(code)));
  }

 private:
  std::array<char, CURL_ERROR_SIZE> detail_{};
  Owned<CURL, curl_easy_cleanup> handle_{curl_easy_init()};
};

/// Makes the head describe the body that libcurl passes on, which is plain.
void drop_encodings(Headers& headers) {
  bool is_compressed = false;
  for (const auto& [name, value] : headers) {
    const bool is_of_content = lower_case(name) == "content-encoding";
    if (!is_of_content && lower_case(name) != "transfer-encoding") continue;
    const std::string codings = lower_case(value);
    for (const std::string_view item : split(codings, ',')) {
      const std::string_view coding = trimmed(item);
      if (coding.empty() || coding == "identity" || (!is_of_content && coding == "chunked"))
        continue;
      if (!is_of_content || (coding != "gzip" && coding != "x-gzip" && coding != "deflate"))
        fail(ErrorCode::unavailable,
             "the response has an encoding other than gzip or deflate, so it cannot be read");
      is_compressed = true;
    }
  }
  if (!is_compressed) return;
  for (const char* name : {"content-encoding", "content-length"}) erase_header(headers, name);
}

/// The state and the callbacks of one request.
class CurlTransfer {
 public:
  CurlTransfer(const Request& request, const std::function<void(ResponseHead)>& on_head,
               const Sink& on_body)
      : request_(&request), on_head_(&on_head), on_body_(&on_body) {}

  void attach(CurlHandle& easy) {
    for (const auto data :
         {CURLOPT_HEADERDATA, CURLOPT_WRITEDATA, CURLOPT_READDATA, CURLOPT_PREREQDATA})
      easy.set(data, this);
    easy.set(CURLOPT_HEADERFUNCTION, call<&CurlTransfer::take_line>);
    easy.set(CURLOPT_WRITEFUNCTION, call<&CurlTransfer::take_body>);
    easy.set(CURLOPT_READFUNCTION, call<&CurlTransfer::give_body>);
    easy.set(CURLOPT_PREREQFUNCTION, allow_attempt);
  }

  void rethrow() const {
    if (thrown_) std::rethrow_exception(thrown_);
    if (was_dropped_)
      fail(ErrorCode::unavailable, "the server closed the connection with no answer");
  }

 private:
  template <auto Method>
  static std::size_t call(char* bytes, std::size_t, std::size_t size, void* data) noexcept {
    auto* self = static_cast<CurlTransfer*>(data);
    try {
      return (self->*Method)({bytes, size});
    } catch (...) {
      self->thrown_ = std::current_exception();
      return CURL_READFUNC_ABORT;
    }
  }

  /// Stops libcurl from repeating a request that the server may have acted on, as it would when a
  /// reused connection closes with no answer.
  static int allow_attempt(void* data, char*, char*, int, int) noexcept {
    auto* self = static_cast<CurlTransfer*>(data);
    const Request& request = *self->request_;
    const bool is_harmless = !request.body && (request.method == "GET" || request.method == "HEAD");
    self->was_dropped_ = std::exchange(self->has_tried_, true) && !is_harmless;
    return self->was_dropped_ ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
  }

  std::size_t give_body(std::span<char> buffer) {
    if (given_ == piece_.size()) {
      piece_ = request_->body();
      given_ = 0;
    }
    const std::size_t count = piece_.copy(buffer.data(), buffer.size(), given_);
    given_ += count;
    return count;
  }

  std::size_t take_line(std::span<char> bytes) {
    const std::string_view line = trimmed({bytes.data(), bytes.size()});
    if (has_head_) return bytes.size();  // Trailers are ignored.
    if (line.starts_with("HTTP/")) {
      const std::string_view status = trimmed(line.substr(std::min(line.find(' '), line.size())));
      head_ = {parse_number<int>(status.substr(0, 3)).value_or(0),
               printable(trimmed(status.substr(std::min<std::size_t>(3, status.size()))))};
    } else if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
      head_.headers.emplace_back(line.substr(0, colon), trimmed(line.substr(colon + 1)));
    } else if (line.empty() && head_.status >= 200) {
      has_head_ = true;
      // Chunking overrides a length, and libcurl removes the chunks' framing.
      if (find_header(head_.headers, "transfer-encoding"))
        erase_header(head_.headers, "content-length");
      if (request_->decompresses) drop_encodings(head_.headers);
      (*on_head_)(std::move(head_));
    }
    return bytes.size();
  }

  std::size_t take_body(std::span<char> bytes) {
    if (has_head_) (*on_body_)({bytes.data(), bytes.size()});
    return bytes.size();
  }

  const Request* request_;
  const std::function<void(ResponseHead)>* on_head_;
  const Sink* on_body_;
  std::string piece_;
  std::size_t given_ = 0;
  bool has_tried_ = false;
  bool was_dropped_ = false;
  ResponseHead head_;
  bool has_head_ = false;
  std::exception_ptr thrown_;
};

Owned<curl_slist, curl_slist_free_all> header_list(const Headers& headers) {
  Owned<curl_slist, curl_slist_free_all> list;
  const auto add = [&](const std::string& line) {
    curl_slist* longer = curl_slist_append(list.get(), line.c_str());
    if (longer == nullptr) throw std::bad_alloc();
    if (!list) list.reset(longer);
  };
  // To libcurl, `Name;` is an empty header and `Name:` is none.
  for (const auto& [name, value] : headers)
    add(std::string(name).append(value.empty() ? ";" : ": ").append(value));
  if (!find_header(headers, "accept")) add("Accept:");
  if (!find_header(headers, "expect")) add("Expect:");
  return list;
}

void trust(CurlHandle& easy, const TrustedRoots& roots) {
  easy.set(CURLOPT_CAINFO, nullptr);
  easy.set(CURLOPT_CAPATH, nullptr);
  easy.set(CURLOPT_SSL_CTX_DATA, roots.get());
  easy.set(
      CURLOPT_SSL_CTX_FUNCTION, +[](CURL*, void* context, void* store) {
        const long is_set = SSL_CTX_set1_verify_cert_store(static_cast<SSL_CTX*>(context), store);
        return is_set == 1 ? CURLE_OK : CURLE_SSL_CACERT_BADFILE;
      });
}

Fd socket_of(CurlHandle& easy) {
  easy.set(CURLOPT_CONNECT_ONLY, 1L);
  easy.require(curl_easy_perform(easy.get()));
  curl_socket_t socket = CURL_SOCKET_BAD;
  easy.require(curl_easy_getinfo(easy.get(), CURLINFO_ACTIVESOCKET, &socket));
  return duplicate(socket);
}

CURLcode run_transfer(CURLM* multi, int requester, const WaitContext& wait) {
  for (;;) {
    wait.require();
    int count = 0;
    if (curl_multi_perform(multi, &count) != CURLM_OK) return CURLE_FAILED_INIT;
    if (const CURLMsg* end = curl_multi_info_read(multi, &count)) return end->data.result;
    // With no events asked for, only a reset ends the wait; a plain close is seen a moment later.
    curl_waitfd gone{requester, 0, 0};
    constexpr int kMilliseconds = 250;
    if (curl_multi_poll(multi, &gone, requester >= 0 ? 1 : 0, kMilliseconds, &count) != CURLM_OK)
      return CURLE_FAILED_INIT;
    if (is_ready(requester, POLLERR) || (count == 0 && is_ready(requester, POLLRDHUP)))
      fail(ErrorCode::cancelled, "the client went away");
  }
}

}  // namespace

void start_up() {
  if (curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
    fail(ErrorCode::internal, "cannot start libcurl");
}

TrustedRoots parse_roots(const std::string& pem) {
  TrustedRoots roots(X509_STORE_new(), X509_STORE_free);
  const Owned<BIO, BIO_free> text(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  if (!roots || !text) throw std::bad_alloc();
  // As in libcurl's own store, an intermediate that the user trusts needs no root.
  X509_STORE_set_flags(roots.get(), X509_V_FLAG_PARTIAL_CHAIN);
  while (BIO_pending(text.get()) > 0) {
    const Owned<X509, X509_free> root(PEM_read_bio_X509(text.get(), nullptr, nullptr, nullptr));
    if (root) X509_STORE_add_cert(roots.get(), root.get());
  }
  return roots;
}

Client::Client(TrustedRoots roots) : roots_(std::move(roots)), connections_(curl_multi_init()) {
  if (connections_ == nullptr) throw std::bad_alloc();
}

Client::~Client() { curl_multi_cleanup(connections_); }

void Client::send(const Request& request, const std::function<void(ResponseHead)>& on_head,
                  const Sink& on_body) {
  const auto headers = header_list(request.headers);
  CurlTransfer transfer(request, on_head, on_body);
  CurlHandle easy(request.url, request.proxy);
  transfer.attach(easy);
  trust(easy, roots_);
  easy.set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  if (!request.unix_socket.empty()) easy.set(CURLOPT_UNIX_SOCKET_PATH, request.unix_socket.c_str());
  easy.set(CURLOPT_PATH_AS_IS, 1L);
  // An `Accept-Encoding` among the request's headers replaces this one.
  if (request.decompresses) easy.set(CURLOPT_ACCEPT_ENCODING, "gzip, deflate");
  easy.set(CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  easy.set(CURLOPT_HTTPHEADER, headers.get());
  easy.set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "HEAD") {
    easy.set(CURLOPT_NOBODY, 1L);
  } else if (request.body) {
    easy.set(CURLOPT_UPLOAD, 1L);
    // Some proxies close after each response without saying so, and a body cannot be sent twice.
    if (request.proxy && !request.proxy->empty() && request.url.starts_with("http:"))
      easy.set(CURLOPT_FRESH_CONNECT, 1L);
    if (request.length)
      easy.set(CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(*request.length));
  }

  if (curl_multi_add_handle(connections_, easy.get()) != CURLM_OK) throw std::bad_alloc();
  const ScopeGuard remove([&] { curl_multi_remove_handle(connections_, easy.get()); });
  const CURLcode result = run_transfer(connections_, request.requester, request.wait_context);
  transfer.rethrow();
  easy.require(result);
}

struct RawConnection::Parts {
  TrustedRoots roots;
  WaitContext wait_context;
  Owned<CURLM, curl_multi_cleanup> multi;
  /// The handle keeps its connection only while it is in `multi`, which it leaves when destroyed.
  CurlHandle easy;
  curl_socket_t socket = CURL_SOCKET_BAD;
};

RawConnection::RawConnection(const std::string& url, const std::optional<std::string>& proxy,
                             TrustedRoots roots, WaitContext wait)
    : parts_(new Parts{std::move(roots), std::move(wait),
                       Owned<CURLM, curl_multi_cleanup>(curl_multi_init()),
                       CurlHandle(url, proxy)}) {
  CurlHandle& easy = parts_->easy;
  trust(easy, parts_->roots);
  easy.set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  easy.set(CURLOPT_HTTPPROXYTUNNEL, 1L);
  easy.set(CURLOPT_CONNECT_ONLY, 1L);
  if (curl_multi_add_handle(parts_->multi.get(), easy.get()) != CURLM_OK) throw std::bad_alloc();
  easy.require(run_transfer(parts_->multi.get(), -1, parts_->wait_context));
  easy.require(curl_easy_getinfo(easy.get(), CURLINFO_ACTIVESOCKET, &parts_->socket));
}

RawConnection::~RawConnection() = default;

void RawConnection::repeat(short events, const std::function<int()>& transfer) {
  for (;;) {
    parts_->wait_context.require();
    const auto result = static_cast<CURLcode>(transfer());
    if (result != CURLE_AGAIN) {
      parts_->easy.require(result);
      return;
    }
    wait_for(parts_->socket, events, parts_->wait_context);
  }
}

void RawConnection::send(std::string_view bytes) {
  for (std::size_t count = 0; !bytes.empty(); bytes.remove_prefix(count)) {
    repeat(POLLOUT,
           [&] { return curl_easy_send(parts_->easy.get(), bytes.data(), bytes.size(), &count); });
  }
}

std::size_t RawConnection::receive(std::span<char> buffer) {
  std::size_t count = 0;
  repeat(POLLIN,
         [&] { return curl_easy_recv(parts_->easy.get(), buffer.data(), buffer.size(), &count); });
  return count;
}

std::string resolve_url(const std::string& base, const std::string& link) {
  const Owned<CURLU, curl_url_cleanup> url(curl_url());
  char* text = nullptr;
  if (curl_url_set(url.get(), CURLUPART_URL, base.c_str(), 0) != CURLUE_OK ||
      curl_url_set(url.get(), CURLUPART_URL, link.c_str(), 0) != CURLUE_OK ||
      curl_url_get(url.get(), CURLUPART_URL, &text, 0) != CURLUE_OK)
    fail(ErrorCode::unavailable, quote(link) + " is not a valid link");
  return Owned<char, curl_free>(text).get();
}

std::string url_encoded(std::string_view text) {
  if (text.empty()) return "";  // To libcurl, a length of 0 means that a NUL ends it.
  const Owned<char, curl_free> encoded(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())));
  if (!encoded) throw std::bad_alloc();
  return encoded.get();
}

Fd open_connection(const std::string& url, const std::string& unix_socket) {
  CurlHandle easy(url, "");
  if (!unix_socket.empty()) easy.set(CURLOPT_UNIX_SOCKET_PATH, unix_socket.c_str());
  return socket_of(easy);
}

Fd open_tunnel(const std::string& proxy, const std::string& host, std::uint16_t port,
               const std::function<bool()>& is_wanted) {
  // The socket of an HTTPS proxy would be of no use without its TLS session.
  if (lower_case(proxy).starts_with("https://"))
    fail(ErrorCode::unsupported, "its URL must start with http:// or socks5h://, not https://");
  CurlHandle easy("http://" + host_in_url(host) + ":" + std::to_string(port), proxy);
  easy.set(CURLOPT_HTTPPROXYTUNNEL, 1L);
  easy.set(CURLOPT_NOPROGRESS, 0L);
  easy.set(CURLOPT_XFERINFODATA, &is_wanted);
  easy.set(
      CURLOPT_XFERINFOFUNCTION, +[](void* asked, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
        bool goes_on = false;
        best_effort([&] { goes_on = (*static_cast<const std::function<bool()>*>(asked))(); });
        return goes_on ? 0 : 1;
      });
  return socket_of(easy);
}

}  // namespace sandfork::http
