#pragma once

#include <optional>
#include <string>
#include <vector>

#include "local/relay/forwarder.hpp"
#include "local/relay/gate.hpp"
#include "local/relay/observers.hpp"

namespace sandfork::relay {

/// Makes a sandbox's requests to certain URLs, with the keys in place of the stand-ins. It follows
/// no redirect, so a key goes nowhere else.
class Broker {
 public:
  struct Entry {
    /// Of a secret. Empty for a route.
    std::string variable;
    BaseUrl url;
    /// Of its door.
    std::uint16_t port;
    Env keys;
    /// The only header that may get a key, by the name of the key.
    Env headers{};
    std::string query{};
  };

  Broker(std::vector<Entry> entries, Gate& gate, Forwarder& forwarder, Observers& observers)
      : entries_(std::move(entries)),
        gate_(&gate),
        forwarder_(&forwarder),
        observers_(&observers) {}

  /// For a connection to one of its ports.
  void serve(const Fd& client) const;

 private:
  void pass_on(const Entry& entry, http::ServerConnection& connection,
               http::RequestHead head) const;
  /// Returns why the request may not go on, if a stand-in is in a header that cannot have its key.
  std::optional<std::string> misplaced_stand_in(const Entry& entry,
                                                const http::RequestHead& head) const;
  /// Returns what the response must not show.
  Mask insert_keys(const Entry& entry, http::RequestHead& head) const;

  std::vector<Entry> entries_;
  Gate* gate_;
  Forwarder* forwarder_;
  Observers* observers_;
};

}  // namespace sandfork::relay
