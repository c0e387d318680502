// The server's side of TLS, version 1.2 or newer, on OpenSSL.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>

struct ssl_ctx_st;

namespace sandfork::http {

class TlsServer {
 public:
  /// Takes two PEM files. `certificate` has the chain, from the server's own certificate up.
  TlsServer(const std::filesystem::path& certificate, const std::filesystem::path& key);

  /// Gives `use` a socket that carries the decrypted bytes of `socket`. Returns once all that `use`
  /// wrote has been sent.
  void unwrap(int socket, const std::function<void(int plain)>& use) const;

 private:
  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace sandfork::http
