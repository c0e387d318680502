#pragma once

#include <string>

namespace sandfork::benchmarks {

/// The milliseconds that a script takes in a bare chroot, whose set-up is not counted. Needs root.
double measure_in_chroot(const std::string& image, const std::string& script);

}  // namespace sandfork::benchmarks
