// The control plane: what is asked of the server with its key.
#pragma once

#include <string>
#include <vector>

#include <sandfork/environment.hpp>

#include "apps/e2b_server/builds.hpp"
#include "apps/e2b_server/exchange.hpp"
#include "apps/e2b_server/leases.hpp"
#include "base/net/own_peers.hpp"

namespace sandfork::e2b_server {

/// All that a route can use.
struct Services {
  Provider provider;
  /// Of sessions.
  Environment environment;
  Leases* leases;
  Templates* templates;
  Builds* builds;
  const LayerFiles* layer_files;
  std::string key;
  /// As clients reach the server. The second has a port, and no scheme.
  std::string url;
  std::string domain;
  /// Who may use a sandbox's ports without its token. Null if the server is meant for others too.
  const OwnPeers* own_peers;
  Log log;
};

struct Call : Services {
  Exchange* exchange;
  /// What stands for each `*` of the route.
  std::vector<std::string> parts;
};

struct Route {
  std::string method;
  std::string pattern;
  void (*handle)(const Call&);
  RequestKind kind = RequestKind::control;
};
using Routes = std::vector<Route>;

Routes sandbox_routes();
Routes template_routes();
Routes usage_routes();

void route(const Services& services, Exchange& exchange);
/// The one that has a signature in place of the key.
inline constexpr std::string_view kLayerUploads = "/uploads/";
void receive_layer(const Services& services, Exchange& exchange);

/// E2B's members for a sandbox's size. Without a limit, that is the machine's.
Json size_of(const Limits& limits);
Limits limits_in(const Fields& request);

}  // namespace sandfork::e2b_server
