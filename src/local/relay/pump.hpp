#pragma once

#include <sandfork/types.hpp>

#include "base/sys/fd.hpp"

namespace sandfork::relay {

/// Copies between two TCP connections until both directions have ended. The end of one is passed
/// on, and so is a reset, after the bytes that came before it. `inspect` sees the client's bytes
/// before the server does, and their end as an empty piece. If it throws, both are reset at once.
/// If this process dies, a side that has not yet been given its end is reset.
void pump(const Fd& client, const Fd& server, const Sink& inspect = {});

}  // namespace sandfork::relay
