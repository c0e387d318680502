#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include <sandfork/error.hpp>

#include "base/http/client.hpp"
#include "local/relay/mask.hpp"

namespace sandfork::relay {

struct Forwarding {
  std::string url{};
  std::string proxy{};
  /// For all of the response.
  Mask mask{};
  /// These three see what passes, and the second may change it.
  Sink on_request_body = [](std::string_view) {};
  std::function<void(http::ResponseHead&)> on_head = [](http::ResponseHead&) {};
  Sink on_response_body = [](std::string_view) {};
  std::function<void(const Error&)> on_failure = [](const Error&) {};
};

/// Passes HTTP requests on, and keeps the connections for later ones. Safe to use from any thread.
class Forwarder {
 public:
  explicit Forwarder(http::TrustedRoots roots) : roots_(std::move(roots)) {}

  /// Answers with 502 if no response comes, and throws if it is cut short.
  void forward(http::ServerConnection& connection, const http::RequestHead& head, Forwarding how);

 private:
  std::unique_ptr<http::Client> borrow();
  void give_back(std::unique_ptr<http::Client> client);

  http::TrustedRoots roots_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<http::Client>> idle_;
};

}  // namespace sandfork::relay
