#pragma once

#include "apps/e2b_server/router.hpp"
#include "apps/e2b_server/statistics.hpp"
#include "base/http/acceptor.hpp"

namespace sandfork::e2b_server {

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

}  // namespace sandfork::e2b_server
