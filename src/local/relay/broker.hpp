// The broker makes a sandbox's HTTP requests to certain URLs, with real keys in place of the
// placeholders that the sandbox has. It follows no redirect, so a key goes nowhere else.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "local/relay/http_forwarder.hpp"
#include "local/relay/policy_enforcer.hpp"
#include "local/relay/request_observers.hpp"

namespace sandfork::relay {

class Broker {
 public:
  struct Entry {
    /// The variable of the secret. It is empty for a temporary route.
    std::string variable;
    BaseUrl url;
    /// The port of the entry's listener in the sandbox.
    std::uint16_t port;
    Env keys;
    /// The only header that may get a key, by the name of the key.
    Env headers{};
    std::string query{};
  };

  Broker(std::vector<Entry> entries, PolicyEnforcer& enforcer, HttpForwarder& forwarder,
         RequestObservers& observers)
      : entries_(std::move(entries)),
        enforcer_(&enforcer),
        forwarder_(&forwarder),
        observers_(&observers) {}

  /// Serves the requests of a connection to one of the entries' ports.
  void serve(const Fd& client) const;

 private:
  void forward(const Entry& entry, http::ServerConnection& connection,
               http::RequestHead head) const;
  /// Returns a deny reason if a placeholder is in a header that may not get its key.
  std::optional<std::string> misplaced_placeholder(const Entry& entry,
                                                   const http::RequestHead& head) const;
  /// Swaps placeholders for keys, and returns a mask that hides those keys in the response.
  KeyMask insert_keys(const Entry& entry, http::RequestHead& head) const;

  std::vector<Entry> entries_;
  PolicyEnforcer* enforcer_;
  HttpForwarder* forwarder_;
  RequestObservers* observers_;
};

/// Whether a request header may get a key. A server may store other headers, or quote them in forms
/// that the mask would miss. `named` is the header that the user chose for the key; if it is empty,
/// any header is accepted whose name says that it holds a credential.
bool may_hold_key(std::string_view header, std::string_view named);

}  // namespace sandfork::relay
