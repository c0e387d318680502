// Passes a sandbox's HTTP requests on to a server or a proxy, and streams the responses back.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include <sandfork/error.hpp>

#include "base/http/client.hpp"
#include "local/relay/key_mask.hpp"

namespace sandfork::relay {

struct ForwardOptions {
  std::string url{};
  std::string proxy{};
  /// The mask is applied to the response's head and body, and to error messages.
  KeyMask mask{};
  /// These callbacks observe the request and the response. `on_head` may change the head.
  Sink on_request_body = [](std::string_view) {};
  std::function<void(http::ResponseHead&)> on_head = [](http::ResponseHead&) {};
  Sink on_response_body = [](std::string_view) {};
  std::function<void(const Error&)> on_failure = [](const Error&) {};
};

/// The forwarder keeps its connections for later requests. It is thread-safe.
class HttpForwarder {
 public:
  explicit HttpForwarder(http::TrustedRoots roots) : roots_(std::move(roots)) {}

  /// Answers with 502 if no response comes, and throws if the response is cut short.
  void forward(http::ServerConnection& connection, const http::RequestHead& head,
               ForwardOptions how);

 private:
  std::unique_ptr<http::Client> borrow();
  void give_back(std::unique_ptr<http::Client> client);

  http::TrustedRoots roots_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<http::Client>> idle_;
};

}  // namespace sandfork::relay
