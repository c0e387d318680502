#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/http/request_reader.hpp"

namespace sandfork::relay {

/// Without ports. Both its `Host` and a target that is not a path can name one.
std::vector<std::string> sites_of(const http::RequestHead& head);

/// Finds the sites that a client asks for, in a TLS hello or in each HTTP request. It needs no byte
/// to be held back: a site is reported with the piece that completes the message, and no server
/// acts on less while the stream goes on.
class SiteWatcher {
 public:
  /// Returns the sites that these bytes complete a request for. An empty piece is the end. Fails
  /// with `invalid_input` if the client speaks TLS or HTTP in a way that might hide a site, and
  /// then looks no further.
  std::vector<std::string> add(std::string_view bytes);

 private:
  enum class State : std::uint8_t { guessing, tls, http, other };

  void guess();
  void give_way_to_another_protocol();
  void require_whole() const;
  void read_tls(std::vector<std::string>& sites);
  void read_http(std::vector<std::string>& sites);

  State state_ = State::guessing;
  std::string unread_;
  /// The handshake so far, without its records' heads.
  std::string hello_;
  http::RequestReader request_;
  bool has_seen_head_ = false;
  bool may_change_protocol_ = true;
};

}  // namespace sandfork::relay
