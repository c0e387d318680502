// The one place where the command line names providers.
#pragma once

#include <string>

#include <sandfork/sandbox.hpp>

namespace sandfork::cli {

inline constexpr const char* kDefaultProvider = "local";

Provider provider_named(const std::string& name = kDefaultProvider);

/// The provider of an existing sandbox, snapshot or image.
Provider provider_of(const std::string& id);

Sandbox connect(const std::string& id);

}  // namespace sandfork::cli
