// Railway's protocol for files, on a WebSocket: requests and replies in JSON, and content in
// binary.
#pragma once

#include <string>

#include "base/http/websocket.hpp"

namespace sandfork::remote::railway_files {

// Each needs a socket of its own, and fails with `unavailable`.

void write(http::WebSocket& socket, const std::string& path, std::string_view bytes);
/// At most `longest` bytes of it.
std::string read(http::WebSocket& socket, const std::string& path, std::size_t longest);

}  // namespace sandfork::remote::railway_files
