#include "apps/e2b_server/server.hpp"

#include <sys/resource.h>

#include <algorithm>

#include "api/state.hpp"
#include "api/values/destination.hpp"
#include "apps/e2b_server/credentials.hpp"
#include "apps/e2b_server/http_error.hpp"
#include "apps/e2b_server/routes.hpp"
#include "base/errors.hpp"
#include "base/http/tls.hpp"
#include "base/net/socket.hpp"
#include "base/sys/files.hpp"
#include "base/sys/lock.hpp"
#include "base/sys/subordinate_ids.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {

bool is_loopback(const IpAddress& address) {
  return Subnet::of("127.0.0.0/8").contains(address) || address == IpAddress::loopback(AF_INET6);
}

Endpoint endpoint_in(const ServerOptions& options) {
  const auto [host, port_text] = split_port(options.listen);
  const auto address = IpAddress::parse(host == "localhost" ? "127.0.0.1" : host);
  const auto port = parse_number<std::uint16_t>(port_text.value_or(""));
  if (!address || !port)
    refuse_value("--listen", options.listen, "an address and a port, such as 127.0.0.1:7328");
  if (!is_loopback(*address) && options.certificate.empty() && !options.is_insecure) {
    fail_input(quote(options.listen) +
               " is open to other machines, and the key would travel in the " +
               "clear; give --tls-cert and --tls-key, or insist with --insecure");
  }
  return {*address, *port};
}

std::optional<http::TlsServer> tls_in(const ServerOptions& options) {
  if (options.certificate.empty() != options.certificate_key.empty())
    fail_input("--tls-cert and --tls-key go together");
  if (options.certificate.empty()) return std::nullopt;
  return http::TlsServer(options.certificate, options.certificate_key);
}

/// Returns the server's host name with its port.
std::string domain_in(const ServerOptions& options, const Endpoint& bound) {
  const std::string given = options.domain.empty() ? "localhost" : options.domain;
  const auto [host, port] = split_port(given);
  const auto name = normal_host_name(host);
  if (!name || (port && !parse_number<std::uint16_t>(*port)))
    refuse_value("--domain", given, "a name, with a port if you like");
  return *name + ":" + (port ? std::string(*port) : std::to_string(bound.port));
}

/// Returns a numeric address, because `localhost` may resolve to the other address family.
std::string authority_of(Endpoint bound) {
  const auto is_zero = [](std::uint8_t byte) { return byte == 0; };
  if (std::ranges::all_of(bound.address.bytes(), is_zero))
    bound.address = IpAddress::loopback(bound.address.family());
  return host_in_url(bound.address.text()) + ":" + std::to_string(bound.port);
}

void make_room_for(std::size_t connections) {
  // A connection needs its socket, two more under TLS, one to a keeper, and two for a file worker.
  constexpr std::size_t kEach = 6;
  rlimit files{};
  check(::getrlimit(RLIMIT_NOFILE, &files), "read the limit on open files");
  const rlim_t needed = kEach * connections;
  if (files.rlim_max < needed) {
    fail(ErrorCode::exhausted, std::to_string(connections) + " connections need " +
                                   std::to_string(needed) + " open files; raise `ulimit -Hn`, " +
                                   "or lower --max-connections");
  }
  files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, 2 * needed));
  check(::setrlimit(RLIMIT_NOFILE, &files), "raise the limit on open files");
}

void refuse_connection(int socket) {
  const std::string body = HttpError(503, "the server has too many connections").to_json().dump();
  const std::string text =
      "HTTP/1.1 503 Error\r\nContent-Type: application/json\r\nRetry-After: 1\r\n"
      "Connection: close\r\nContent-Length: " +
      std::to_string(body.size()) + "\r\n\r\n" + body;
  ::send(socket, text.data(), text.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  ::shutdown(socket, SHUT_WR);
}

/// Builds the default image at start-up, because that takes longer than an SDK waits.
void prepare_base(const ServerOptions& options) {
  try {
    options.project.provider.resolve_image("default", PullPolicy::if_not_present,
                                           {options.stop, options.on_progress});
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    options.log(std::string("the template `base` is not ready: ") + error.what());
  }
}

}  // namespace

void serve(const ServerOptions& options) {
  const Provider& provider = options.project.provider;
  const Endpoint wanted = endpoint_in(options);
  const std::optional<http::TlsServer> tls = tls_in(options);
  make_room_for(options.max_connections + kReserve);

  const Fd listener = make_socket(wanted.address.family(), SOCK_STREAM);
  turn_on(listener, SOL_SOCKET, SO_REUSEADDR);
  bind_to(listener, wanted);
  const Endpoint bound = local_endpoint(listener);
  const std::string domain = domain_in(options, bound);
  const std::string url =
      (tls ? "https://" : "http://") + (options.domain.empty() ? authority_of(bound) : domain);
  const bool is_private = is_loopback(bound.address) && options.domain.empty();
  const TrustedPeers trusted_peers(own_user_name());
  prepare_base(options);

  const std::string folder =
      options.state.empty() ? Internals::home_of(provider) / "serve" : options.state;
  const Fd state = make_dirs(AT_FDCWD, folder, {.mode = 0700});
  const auto lock = Lock::try_acquire(state.get(), ".");
  if (!lock)
    fail(ErrorCode::conflict, "another server uses " + quote(folder) + "; give this one a --state");
  const std::string key = load_api_key(state.get(), folder);
  Registry registry(provider, state.get(), options.max_sandboxes, options.project.network,
                    options.log);
  Templates templates(provider, state.get(), options.log);
  const BuildFiles build_files(state.get());
  Builds builds(options.project, options.build_timeout, templates, build_files);
  const ServeConnection dispatch = make_dispatcher(
      {provider, environment(options.project), &registry, &templates, &builds, &build_files, key,
       url, domain, is_private ? &trusted_peers : nullptr, options.log},
      options.max_connections);

  options.on_ready(
      {{"E2B_API_KEY", key},
       {"E2B_API_URL", url},
       {"E2B_DOMAIN", domain},
       {"E2B_SANDBOX_URL", url},
       // The server has no volumes, but this keeps such calls from going to E2B itself.
       {"E2B_VOLUME_API_URL", url}});
  const http::ConnectionLimits admission{.most = options.max_connections + kReserve,
                                         .refuse = tls ? nullptr : refuse_connection,
                                         .grace = std::chrono::seconds(5)};
  http::accept_until(options.stop, listener, admission, [&](http::AcceptedConnection& visit) {
    const auto use = [&](int socket) { dispatch(visit, socket); };
    tls ? tls->unwrap(visit.socket(), use) : use(visit.socket());
  });
}

}  // namespace sandfork::e2b_server
