#include "base/http/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <array>
#include <thread>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::http {
namespace {

/// How long a handshake may take, and how long a client may take to accept what is sent.
constexpr std::chrono::seconds kStallLimit{30};

void require_openssl(int result, const std::string& what) {
  if (result == 1) return;
  const char* reason = ::ERR_reason_error_string(::ERR_peek_error());
  ::ERR_clear_error();
  fail_input("cannot use " + what + ": " + (reason != nullptr ? reason : "unknown reason"));
}

/// Moves bytes both ways between a TLS connection and a plain one.
class TlsPump {
 public:
  TlsPump(SSL_CTX* context, int outer, int inner)
      : session_(::SSL_new(context), ::SSL_free), outer_(outer), inner_(inner) {
    require_openssl(session_ ? ::SSL_set_fd(session_.get(), outer) : 0, "TLS");
    ::SSL_set_accept_state(session_.get());
  }

  /// Runs until the plain side ends.
  void run() {
    finish([&] { return ::SSL_do_handshake(session_.get()); });
    for (;;) {
      const short outer_events = decrypt_input();
      const auto inner_events = static_cast<short>(unsent_.empty() ? POLLIN : POLLIN | POLLOUT);
      std::array fds{pollfd{inner_, inner_events, 0},
                     pollfd{outer_events == 0 ? -1 : outer_, outer_events, 0}};
      wait_for(fds);
      if ((fds[0].revents & ~POLLOUT) != 0 && !encrypt_output()) break;
    }
    ::SSL_shutdown(session_.get());
  }

 private:
  /// Returns the event that an unfinished call is waiting for, or 0 if the connection is over.
  short awaited(int result) const {
    const int reason = ::SSL_get_error(session_.get(), result);
    ::ERR_clear_error();
    if (reason == SSL_ERROR_WANT_READ) return POLLIN;
    return reason == SSL_ERROR_WANT_WRITE ? POLLOUT : 0;
  }

  void finish(const std::function<int()>& call) const {
    const WaitContext wait{.deadline = deadline_after(kStallLimit)};
    for (int result = call(); result <= 0; result = call()) {
      const short events = awaited(result);
      if (events == 0 || !wait_for(outer_, events, wait))
        fail(ErrorCode::unavailable, "the TLS connection broke");
    }
  }

  /// Decrypts what has arrived and passes it on. Returns the event to wait for on the outer socket.
  short decrypt_input() {
    while (is_reading_) {
      if (unsent_.empty()) {
        const int count =
            ::SSL_read(session_.get(), incoming_.data(), static_cast<int>(incoming_.size()));
        if (count <= 0) {
          if (const short events = awaited(count)) return events;
          is_reading_ = false;
          ::shutdown(inner_, SHUT_WR);
          break;
        }
        unsent_ = {incoming_.data(), static_cast<std::size_t>(count)};
      }
      const ssize_t sent =
          ::send(inner_, unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (sent < 0) break;
      unsent_.remove_prefix(static_cast<std::size_t>(sent));
    }
    return 0;
  }

  /// Encrypts and sends what the plain side has written. Returns false when that side has ended.
  bool encrypt_output() {
    const ssize_t count = ::recv(inner_, outgoing_.data(), outgoing_.size(), 0);
    if (count <= 0) return false;
    finish([&] { return ::SSL_write(session_.get(), outgoing_.data(), static_cast<int>(count)); });
    return true;
  }

  using TlsRecord = std::array<char, std::size_t{16} << 10U>;

  std::unique_ptr<SSL, void (*)(SSL*)> session_;
  int outer_;
  int inner_;
  bool is_reading_ = true;
  TlsRecord incoming_{};
  TlsRecord outgoing_{};
  std::string_view unsent_;
};

}  // namespace

TlsServer::TlsServer(const std::filesystem::path& certificate, const std::filesystem::path& key)
    : context_(::SSL_CTX_new(::TLS_server_method()), ::SSL_CTX_free) {
  SSL_CTX* context = context_.get();
  require_openssl(context != nullptr ? 1 : 0, "TLS");
  for (const auto& file : {certificate, key}) open_regular(AT_FDCWD, file);  // For a clearer error.
  ::SSL_CTX_ctrl(context, SSL_CTRL_SET_MIN_PROTO_VERSION, TLS1_2_VERSION, nullptr);
  // A key with a password is an error, not a prompt.
  ::SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  require_openssl(::SSL_CTX_use_certificate_chain_file(context, certificate.c_str()),
                  quote(certificate.native()) + " as a PEM certificate");
  const std::string as_key = quote(key.native()) + " as its PEM key, with no password";
  require_openssl(::SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM), as_key);
  require_openssl(::SSL_CTX_check_private_key(context), as_key);
}

void TlsServer::unwrap(int socket, const std::function<void(int)>& use) const {
  auto ends = make_socket_pair();
  const std::jthread pump([&, inner = std::move(ends.first)] {
    succeeds([&] { TlsPump(context_.get(), socket, inner.get()).run(); });
    ::shutdown(inner.get(), SHUT_RDWR);
  });
  const Fd plain = std::move(ends.second);
  const ScopeGuard tell_pump([&] { ::shutdown(plain.get(), SHUT_RDWR); });
  set_nonblocking(plain.get());
  use(plain.get());
}

}  // namespace sandfork::http
