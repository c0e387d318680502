#pragma once

#include <map>
#include <string>
#include <vector>

#include "relay/forwarder.hpp"
#include "relay/gate.hpp"
#include "relay/observers.hpp"

namespace sandfork::relay {

/// Makes a sandbox's requests to the URLs of its secrets, with the keys in place of the stand-ins.
/// It follows no redirect, so a key goes nowhere else.
class Broker {
 public:
  /// `keys` are by the name of their variable.
  Broker(const std::vector<Secret>& secrets, const std::map<std::string, std::string>& keys,
         Gate& gate, Forwarder& forwarder);

  /// For a connection to one of the broker's ports.
  void serve(const Fd& client);
  Observers& observers() { return observers_; }

 private:
  struct Entry {
    std::string variable;
    BaseUrl url;
    std::uint16_t port;
    std::string inside_origin;
    std::string stand_in;
    std::string key;
  };

  void pass_on(const Entry& entry, http::ServerConnection& connection, http::RequestHead head);
  /// Returns what the response must not show.
  Mask insert_keys(const Entry& entry, http::RequestHead& head) const;

  std::vector<Entry> entries_;
  Gate* gate_;
  Forwarder* forwarder_;
  Observers observers_;
};

}  // namespace sandfork::relay
