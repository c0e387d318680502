// A bare chroot, as a peer that shows the time of the programs themselves.
#pragma once

#include <string>

namespace sandfork::benchmarks {

/// Returns the milliseconds that a script takes in a chroot, without the set-up. It needs root.
double measure_in_chroot(const std::string& image, const std::string& script);

}  // namespace sandfork::benchmarks
