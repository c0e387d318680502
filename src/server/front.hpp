#pragma once

#include "http/acceptor.hpp"
#include "server/router.hpp"
#include "server/statistics.hpp"

namespace sandfork::server {

/// Decides whom each request is for and whether it may pass, and logs it.
class Front {
 public:
  Front(Services services, std::size_t max_connections)
      : services_(std::move(services)), capacity_(max_connections) {}

  /// `socket` carries the visit's plain bytes.
  void serve(http::Visit& visit, int socket);

 private:
  struct Target;

  /// Returns whether the response is whole.
  bool answer(Exchange& exchange, const http::Visit& visit);
  Target target_of(const Exchange& exchange) const;
  void control(Exchange& exchange);

  Services services_;
  Capacity capacity_;
  Statistics statistics_;
};

}  // namespace sandfork::server
