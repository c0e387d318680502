// IP sockets. None of them blocks.
#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "base/net/address.hpp"
#include "base/sys/fd.hpp"

namespace sandfork {

Fd make_socket(int family, int type, int protocol = 0);
void turn_on(const Fd& socket, int level, int option);

/// A TCP socket also starts to listen.
void bind_to(const Fd& socket, const Endpoint& endpoint);
Endpoint local_endpoint(const Fd& socket);

/// Returns no descriptor if nobody is waiting.
Fd accept_from(const Fd& listener);
/// To whichever of the addresses answers first. Each gets a head start on the next. While none has
/// answered, it asks `is_wanted` a few times a second, and fails with `cancelled` at a no.
Fd connect_to_any(std::span<const IpAddress> addresses, std::uint16_t port, int type = SOCK_STREAM,
                  const std::function<bool()>& is_wanted = {});

/// Ends a TCP connection so that its peer sees an error, not the end of the data. Wakes whoever
/// waits on the socket.
void reset_connection(int socket);
/// Sets whether closing the socket resets its connection, which includes the death of this process.
/// The connections of a listening socket inherit the setting.
void reset_on_close(int socket, bool resets);

}  // namespace sandfork
