#pragma once

#include <sandfork/sandbox.hpp>

namespace sandfork::environments {

/// Takes out of a sandbox's files the certificates that `trust_host_ca` has put in, so that a
/// template serves those who do not ask for them too.
void remove_host_certificates(const Sandbox& sandbox, const std::stop_token& stop);

}  // namespace sandfork::environments
