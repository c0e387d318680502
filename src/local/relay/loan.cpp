#include "local/relay/loan.hpp"

#include "base/errors.hpp"
#include "base/net/socket.hpp"
#include "local/relay/connection_group.hpp"

namespace sandfork::relay {
namespace {

/// The threads of its connections may outlast the client.
class ActiveLoan {
 public:
  ActiveLoan(std::vector<Broker::Entry> entries, const std::string& certificates, Gate& gate,
             Observers& observers)
      : forwarder_(http::parse_roots(certificates)),
        broker_(std::move(entries), gate, forwarder_, observers) {}

  void serve(const Fd& connection) {
    connections_.serve(connection, [&] { broker_.serve(connection); });
  }
  void end() { connections_.end(); }

 private:
  Forwarder forwarder_;
  Broker broker_;
  ConnectionGroup connections_;
};

}  // namespace

void serve_loan(Channel& client, const std::vector<Fd>& doors, const std::vector<Env>& headers,
                Gate& gate, Observers& observers, Workers& workers) {
  std::vector<pollfd> fds;
  fds.reserve(doors.size() + 1);
  for (const Fd& door : doors) fds.push_back({door.get(), POLLIN, 0});
  fds.push_back({client.fd(), POLLIN, 0});

  // Connections wait at the doors meanwhile, so the client need not.
  const auto terms = client.expect<network::Terms>();
  std::vector<Broker::Entry> entries;
  entries.reserve(terms.routes.size());
  for (const auto& [url, keys] : terms.routes) {
    const std::string base = without_query(url);
    entries.push_back({"", BaseUrl::parse(base), local_endpoint(doors.at(entries.size())).port,
                       keys, headers.at(entries.size()),
                       url.substr(std::min(base.size() + 1, url.size()))});
  }
  const auto loan =
      std::make_shared<ActiveLoan>(std::move(entries), terms.certificates, gate, observers);
  const ScopeGuard end([&] { loan->end(); });

  while (wait_for(fds) && fds.back().revents == 0) {
    for (const Fd& door : doors) {
      best_effort([&] {
        if (Fd connection = accept_from(door))
          workers.serve(std::move(connection), [loan](const Fd& from) { loan->serve(from); });
      });
    }
  }
}

}  // namespace sandfork::relay
