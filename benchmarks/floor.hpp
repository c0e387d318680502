// The floor: the least that the kernel needs to make a sandbox like ours.
#pragma once

#include <string>

#include "local/common/isolation/user_namespace.hpp"

namespace sandfork::benchmarks {

/// The times are in milliseconds.
struct FloorTimes {
  double create = 0;
  double exec = 0;
  double destroy = 0;
};

/// Times the making of one bare sandbox: seven namespaces, id maps, a volatile overlay on `image`,
/// /proc, /dev, masks, loopback, cgroups and a seccomp filter, with no bookkeeping, supervisor or
/// recovery. It shares no set-up code with sandfork. It needs root.
FloorTimes measure_floor(const std::string& image, const IdRange& ids, const std::string& scratch);

}  // namespace sandfork::benchmarks
