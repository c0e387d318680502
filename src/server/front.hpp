#pragma once

#include "http/acceptor.hpp"
#include "server/router.hpp"
#include "server/statistics.hpp"

namespace sandfork::server {

/// Decides whom each request is for and whether it may pass, and logs it.
class Front {
 public:
  Front(Services services, Log log) : services_(std::move(services)), log_(std::move(log)) {}

  /// `socket` carries the visit's plain bytes.
  void serve(http::Visit& visit, int socket);

 private:
  struct Target;

  /// Returns whether the response is whole.
  bool answer(Exchange& exchange, const http::Visit& visit);
  Target target_of(const Exchange& exchange) const;
  void control(Exchange& exchange);

  Services services_;
  Log log_;
  Statistics statistics_;
};

}  // namespace sandfork::server
