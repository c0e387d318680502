// The routes of the control API, which clients call with the API key, and of the port proxy.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/environment.hpp>

#include "apps/e2b_server/builds.hpp"
#include "apps/e2b_server/exchange.hpp"
#include "apps/e2b_server/served_sandboxes.hpp"
#include "base/net/trusted_peers.hpp"

namespace sandfork::e2b_server {

/// The parts of the server that a route can use.
struct ServerContext {
  Provider provider;
  /// The environment in which sessions are opened.
  Environment environment;
  Registry* registry;
  Templates* templates;
  Builds* builds;
  const BuildFiles* build_files;
  std::string key;
  /// The server's address as clients see it. `domain` has a port and no scheme.
  std::string url;
  std::string domain;
  /// The clients that may use ports without a token. It is null if the server is open to others.
  const TrustedPeers* trusted_peers;
  Log log;
};

struct ControlRequest : ServerContext {
  ApiExchange* exchange;
  /// The path's segments that matched each `*` of the route.
  std::vector<std::string> parts;
};

struct ApiRoute {
  std::string method;
  std::string pattern;
  /// If the handler sends no response, the client gets 204.
  void (*handle)(const ControlRequest&);
  RequestKind kind = RequestKind::control;
};
using Routes = std::vector<ApiRoute>;

/// Serves one connection. `socket` carries its bytes after any TLS decryption.
using ServeConnection = std::function<void(http::AcceptedConnection& visit, int socket)>;
ServeConnection make_dispatcher(ServerContext context, std::size_t max_connections);

Routes sandbox_routes();
Routes template_routes();

/// The prefix of the only route that takes a signature instead of the API key.
inline constexpr std::string_view kBuildUploads = "/uploads/";
void receive_build_files(const ServerContext& context, ApiExchange& exchange);

/// Returns E2B's JSON members for a sandbox's size. Without a limit, the size is the machine's.
Json size_of(const Limits& limits);
Limits limits_in(const Fields& request);

/// Passes a request on to a server in the sandbox, and its response back byte for byte, so the
/// connection can carry nothing after it. An upgrade, such as to WebSocket, continues both ways.
/// `other_user` describes the client if `TrustedPeers` says that it must show the sandbox's token.
void proxy_to_port(Registry& registry, ApiExchange& exchange, const std::string& id,
                   std::uint16_t port, const std::optional<std::string>& other_user);

}  // namespace sandfork::e2b_server
