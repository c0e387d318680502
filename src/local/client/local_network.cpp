#include "local/client/local_network.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <exception>
#include <map>
#include <thread>
#include <utility>

#include "api/values/destination.hpp"
#include "api/values/network_layout.hpp"
#include "api/values/network_values.hpp"
#include "base/errors.hpp"
#include "base/net/certificates.hpp"
#include "local/common/network/protocol.hpp"
#include "local/keeper/protocol.hpp"

namespace sandfork::local_provider {
namespace {

template <wire::Message Answer, wire::Message M>
Answer ask_relay(const KeeperClient& keeper, const M& request) {
  const auto ask = [&] { return keeper.ask(request).template expect<Answer>(); };
  try {
    return ask();
  } catch (const Hangup&) {
    // If the relay has died, the keeper answers this second request with the reason.
    return keeper.explaining_hangup(ask);
  }
}

ExposedPort to_exposed_port(const records::PortRecord& port, std::string fault = {}) {
  return {.port = port.port,
          .url = network::loopback_origin(port.host_port),
          .any_user = port.any_user,
          .fault = std::move(fault)};
}

/// Lists the open ports, and the recorded ports that are closed, whose fault is `why_closed`.
std::vector<ExposedPort> list_ports(const KeeperClient& keeper,
                                    const std::vector<network::Exposed>& open,
                                    const std::string& why_closed) {
  std::map<std::uint16_t, ExposedPort> ports;
  if (const auto record = keeper.current_record()) {
    for (const records::PortRecord& port : record->exposed)
      ports[port.port] = to_exposed_port(port, why_closed);
  }
  for (const auto& [port, host_port] : open) {
    ExposedPort& known = ports[port];
    const bool is_as_recorded = known.url == network::loopback_origin(host_port);
    known = to_exposed_port({port, host_port, is_as_recorded && known.any_user});
  }
  std::vector<ExposedPort> all;
  all.reserve(ports.size());
  for (auto& [number, port] : ports) all.push_back(std::move(port));
  return all;
}

BrokeredRequest receive_request(Channel& relay) {
  auto seen = relay.expect<network::Observed>();
  BrokeredRequest request{.variable = std::move(seen.variable),
                          .method = std::move(seen.method),
                          .url = std::move(seen.url),
                          .request_headers = std::move(seen.request_headers),
                          .status = seen.status,
                          .response_headers = std::move(seen.response_headers),
                          .truncated = seen.truncated,
                          .error = std::move(seen.error),
                          .started = Time(std::chrono::nanoseconds(seen.started_ns)),
                          .duration = std::chrono::nanoseconds(seen.duration_ns),
                          .abandoned = seen.abandoned};
  for (std::string* body : {&request.request_body, &request.response_body})
    relay.receive_each<Data>([&](const Data& data) { *body += data.bytes; });
  return request;
}

class LocalObservation final : public ObservationDriver {
 public:
  LocalObservation(Channel relay, OnBrokeredRequest on_request)
      : relay_(std::move(relay)),
        on_request_(std::move(on_request)),
        thread_([this] { listen(); }) {}
  LocalObservation(const LocalObservation&) = delete;
  LocalObservation& operator=(const LocalObservation&) = delete;
  ~LocalObservation() override { hang_up(); }

  void finish() override {
    relay_.finish_sending();
    thread_.join();
    if (thrown_) std::rethrow_exception(thrown_);
  }

 private:
  void hang_up() const { ::shutdown(relay_.fd(), SHUT_RDWR); }

  void listen() noexcept {
    try {
      for (;;) on_request_(receive_request(relay_));
    } catch (const Hangup&) {
      return;
    } catch (...) {
      thrown_ = std::current_exception();
      hang_up();  // Otherwise the relay would wait for this observer to read.
    }
  }

  Channel relay_;
  OnBrokeredRequest on_request_;
  std::exception_ptr thrown_;
  std::jthread thread_;
};

class TemporaryRoutes final : public LoanDriver {
 public:
  TemporaryRoutes(Channel relay, std::vector<Route> routes)
      : relay_(std::move(relay)), routes_(std::move(routes)) {}
  TemporaryRoutes(const TemporaryRoutes&) = delete;
  TemporaryRoutes& operator=(const TemporaryRoutes&) = delete;
  ~TemporaryRoutes() override {
    succeeds([&] {
      relay_.finish_sending();
      relay_.await_hangup(deadline_after(std::chrono::seconds(30)));
    });
  }

  const std::vector<Route>& routes() const override { return routes_; }

 private:
  Channel relay_;
  std::vector<Route> routes_;
};

Route as_seen_inside(Route route, std::uint16_t port) {
  route.url = without_query(route.url);
  const std::size_t path = route.url.find('/', route.url.find("://") + 3);
  route.url.replace(0, path, network::loopback_origin(port));
  for (auto& [name, key] : route.keys) key = network::placeholder_for(name);
  return route;
}

}  // namespace

NetworkStatus network_status(const KeeperClient& keeper) {
  if (keeper.status() == SandboxStatus::stopped)
    return {.exposed = list_ports(keeper, {}, "the sandbox is stopped")};
  const auto answer = ask_relay<network::RelayStatus>(keeper, network::AskStatus{});
  NetworkStatus status{.fault = answer.fault};
  for (const bool is_outage : {false, true}) {
    for (const auto& [protocol, host, port, reason, count, last_ns] :
         is_outage ? answer.outages : answer.refused) {
      status.refused.push_back({protocol, host, port, reason, count,
                                Time(std::chrono::nanoseconds(last_ns)), is_outage});
    }
  }
  std::ranges::sort(status.refused, {}, &Refusal::last);
  status.exposed =
      list_ports(keeper, answer.exposed,
                 answer.fault.empty()
                     ? "the host's port was in use when the sandbox started; expose the port again"
                     : "the network is closed");
  return status;
}

ExposedPort expose(const KeeperClient& keeper, std::uint16_t port, const ExposeOptions& options) {
  const keeper::OpenPort request{port, options};
  const auto opened =
      keeper.explaining_hangup([&] { return keeper.ask(request).expect<keeper::PortOpened>(); });
  return to_exposed_port({port, opened.host_port, opened.any_user});
}

std::unique_ptr<ObservationDriver> observe(const KeeperClient& keeper,
                                           OnBrokeredRequest on_request) {
  Channel relay = keeper.ask(network::Observe{});
  keeper.explaining_hangup([&] { relay.expect<Done>(); });
  return std::make_unique<LocalObservation>(std::move(relay), std::move(on_request));
}

std::unique_ptr<LoanDriver> open_temporary_routes(const KeeperClient& keeper,
                                                  std::vector<Route> routes) {
  network::RouteKeys keys;
  network::OpenRoutesWithHeaders request;
  for (Route& route : routes) {
    Env& headers = request.headers.emplace_back();
    for (auto& [text, key] : std::exchange(route.keys, {})) {
      const KeyName name = parse_key_name(text);
      route.keys[name.variable] = std::move(key);
      if (!name.header.empty()) headers[name.variable] = name.header;
    }
    keys.routes.emplace_back(route.url, route.keys);
    if (BaseUrl::parse(without_query(route.url)).is_tls && keys.certificates.empty())
      keys.certificates = read_certificates(host_certificate_files());
  }
  Channel relay = std::ranges::all_of(request.headers, &Env::empty)
                      ? keeper.ask(network::OpenRoutes{static_cast<std::uint8_t>(routes.size())})
                      : keeper.ask(request);
  keeper.explaining_hangup([&] {
    const auto opened = relay.expect<network::RoutesOpened>();
    relay.send(keys);
    for (std::size_t i = 0; i < routes.size(); ++i)
      routes[i] = as_seen_inside(routes[i], opened.ports.at(i));
  });
  return std::make_unique<TemporaryRoutes>(std::move(relay), std::move(routes));
}

}  // namespace sandfork::local_provider
