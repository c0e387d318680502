// Other ways to run `true` in a container. They need root.
#pragma once

#include <string>
#include <vector>

#include <sandfork/sandbox.hpp>

namespace sandfork::benchmarks {

using Argv = std::vector<std::string>;

void run_program(const Argv& argv);

/// Bubblewrap and runc both take the image read-only, and so mount no overlay.
Argv bubblewrap_command(const std::string& image);
/// Writes runc's bundle into `folder`, and returns the command that runs it.
Argv runc_command(const std::string& image, const std::string& folder);

/// Makes the three requests of `docker exec` on a kept connection. Our Docker provider makes them
/// only once for each container, and then keeps the stream.
void run_by_engine_api(const Sandbox& container);

}  // namespace sandfork::benchmarks
