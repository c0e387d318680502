#pragma once

#include <string>

#include "local/common/isolation/id_range.hpp"

namespace sandfork::benchmarks {

/// In milliseconds.
struct FloorTimes {
  double create = 0;
  double exec = 0;
  double destroy = 0;
};

/// The kernel's own cost of one sandbox: seven namespaces, id maps, a volatile overlay on `image`,
/// /proc, /dev, masks, loopback, cgroups and a seccomp filter, with no bookkeeping, supervisor or
/// recovery. It shares no set-up code with the runtime that is held against it. Needs root.
FloorTimes measure_floor(const std::string& image, const IdRange& ids, const std::string& scratch);

}  // namespace sandfork::benchmarks
