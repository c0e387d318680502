// Finds the server names (SNI or Host) that a client asks for, in a TLS hello or in HTTP requests.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/http/server_connection.hpp"

namespace sandfork::relay {

/// Returns the server names, without ports, in a request's `Host` headers and its target.
std::vector<std::string> server_names_of(const http::RequestHead& head);

/// No byte needs to be held back from the server: a name is reported with the piece that completes
/// its message, and no server acts on an incomplete message while the stream is open.
class ServerNameParser {
 public:
  /// Returns the names in the messages that these bytes complete. An empty piece ends the stream.
  /// Fails with `invalid_input` on TLS or HTTP that might hide a name, and then stops parsing.
  std::vector<std::string> add(std::string_view bytes);

 private:
  enum class State : std::uint8_t { guessing, tls, http, other };

  void guess();
  void give_way_to_another_protocol();
  void require_whole() const;
  void read_tls(std::vector<std::string>& server_names);
  void read_http(std::vector<std::string>& server_names);

  State state_ = State::guessing;
  std::string unread_;
  /// The handshake so far, without the headers of its records.
  std::string hello_;
  http::RequestReader request_;
  bool has_seen_head_ = false;
  bool may_change_protocol_ = true;
};

}  // namespace sandfork::relay
