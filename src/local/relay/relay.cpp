#include "local/relay/relay.hpp"

#include "api/values/network_layout.hpp"
#include "base/errors.hpp"
#include "base/net/certificates.hpp"
#include "base/net/socket.hpp"
#include "local/relay/loan.hpp"
#include "local/relay/tcp.hpp"

namespace sandfork::relay {
namespace {

using network::Listener;

std::vector<Broker::Entry> entries_for(const network::Begin& begin, const network::HostSide& host) {
  std::vector<Broker::Entry> entries;
  entries.reserve(begin.secrets.size());
  for (const Secret& secret : begin.secrets) {
    entries.push_back({secret.variable,
                       BaseUrl::parse(secret.url),
                       network::broker_port(entries.size()),
                       {{secret.variable, host.keys.at(secret.variable)}},
                       {{secret.variable, secret.header}}});
  }
  return entries;
}

}  // namespace

Relay::Relay(Channel& keeper, const network::Begin& begin, const network::HostSide& host,
             int network, OwnPeers peers)
    : keeper_(&keeper),
      gate_(begin.policy, Proxies(host)),
      forwarder_(http::parse_roots(read_certificates(host.certificate_files))),
      broker_(entries_for(begin, host), gate_, forwarder_, observers_),
      datagrams_(gate_, network),
      exposer_(network, std::move(peers), gate_),
      connections_(most_connections()),
      for_secrets_(most_connections() / 8, &connections_),
      for_loans_(most_connections() / 8, &connections_),
      clients_(most_connections() / 4) {
  use_host_ports(begin.host_ports);
}

void Relay::use_host_ports(const network::HostPortMap& ports) {
  auto old = std::exchange(host_ports_, {});
  for (const auto& [inside, host] : ports) {
    const auto same = old.find(inside);
    if (same != old.end() && same->second.host == host) {
      host_ports_.insert(old.extract(same));
    } else {
      host_ports_[inside] = {host};
    }
  }
  for (const auto& [inside, target] : old) target.connections->end();
  std::erase_if(doors_, [&](const Listener& door) {
    return door.kind == Listener::Kind::host_port &&
           !host_ports_.contains(local_endpoint(door.socket).port);
  });
}

void Relay::run() {
  for (;;) {
    while (const auto frame = keeper_->take()) obey(*frame);
    std::vector<pollfd> fds;
    fds.reserve(doors_.size() + 1);
    for (const Listener& door : doors_) fds.push_back({door.socket.get(), POLLIN, 0});
    fds.push_back({keeper_->fd(), POLLIN, 0});
    wait_for(fds);
    for (std::size_t i = 0; i < doors_.size(); ++i) {
      if (fds[i].revents != 0) best_effort([&] { admit(doors_[i]); });
    }
    if (fds.back().revents != 0 && !keeper_->fill()) return;
  }
}

void Relay::obey(const Frame& frame) {
  if (frame.is<network::TakeDoor>()) {
    Listener door{frame.as<network::TakeDoor>().kind, keeper_->take_fd()};
    door.kind == Listener::Kind::lent ? doors_to_lend_.push_back(std::move(door.socket))
                                      : doors_.push_back(std::move(door));
  } else if (frame.is<network::UsePolicy>()) {
    gate_.set_policy(frame.as<network::UsePolicy>().policy);
    keeper_->send(Done{});
  } else if (frame.is<network::UseHostPorts>()) {
    use_host_ports(frame.as<network::UseHostPorts>().host_ports);
    keeper_->send(Done{});
  } else if (frame.is<network::TakePort>()) {
    exposer_.take(frame.as<network::TakePort>(), keeper_->take_fd());
    keeper_->send(Done{});
  } else if (frame.is<network::DropPort>()) {
    exposer_.drop(frame.as<network::DropPort>().port);
    keeper_->send(Done{});
  } else {
    answer(frame, Channel(keeper_->take_fd()));
  }
}

void Relay::answer(const Frame& request, Channel client) {
  // A client may be slow to read.
  const auto later = [&](const std::function<void(Channel&)>& talk) {
    clients_.start(
        [talk, shared = std::make_shared<Channel>(std::move(client))] { talk(*shared); });
  };
  const auto reply = [&](const auto& message) {
    later([message](Channel& channel) { channel.send(message); });
  };
  try {
    if (request.is<network::Observe>()) {
      later([this](Channel& channel) { observers_.serve(std::move(channel)); });
    } else if (request.is<network::LendToHeaders>()) {
      later([this, headers = request.as<network::LendToHeaders>().headers,
             doors = std::make_shared<std::vector<Fd>>(std::exchange(doors_to_lend_, {}))](
                Channel& channel) {
        serve_loan(channel, std::exchange(*doors, {}), headers, gate_, observers_, for_loans_);
      });
    } else {
      reply(network::Status{gate_.refusals(), exposer_.exposed()});
    }
  } catch (const Error& error) {
    reply(Failure::of(error));
  }
}

bool Relay::start_serving(Listener::Kind kind, Fd client, std::uint16_t port) {
  if (kind == Listener::Kind::broker)
    return for_secrets_.serve(std::move(client), [this](const Fd& from) { broker_.serve(from); });
  if (kind == Listener::Kind::host_port) {
    return connections_.serve(std::move(client), [this,
                                                  target = host_ports_.at(port)](const Fd& from) {
      target.connections->serve(from, [&] { carry_to_loopback(from, target.host, connections_); });
    });
  }
  return connections_.serve(std::move(client), [this](const Fd& from) {
    carry_connection(gate_, forwarder_, from, connections_);
  });
}

void Relay::admit(const Listener& door) {
  if (door.kind == Listener::Kind::udp_trap) {
    datagrams_.receive(door.socket);
    return;
  }
  Fd client = accept_from(door.socket);
  if (!client) return;
  const Endpoint wanted = local_endpoint(client);
  if (start_serving(door.kind, std::move(client), wanted.port)) return;
  const auto name =
      Names::is_stand_in(wanted.address) ? gate_.names().name_of(wanted.address) : std::nullopt;
  gate_.note_refusal({"tcp", name.value_or(wanted.address.text()), wanted.port},
                     "the sandbox has " + std::to_string(most_connections()) + " connections open");
}

}  // namespace sandfork::relay
