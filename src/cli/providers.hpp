// The one place where the command line names providers.
#pragma once

#include <string>
#include <variant>

#include <sandfork/sandbox.hpp>

namespace sandfork::cli {

inline constexpr const char* kDefaultProvider = "local";

Provider provider_named(const std::string& name = kDefaultProvider);

/// The provider of an existing sandbox, snapshot or image.
Provider provider_of(const std::string& id);

Sandbox connect(const std::string& id);

/// The sandbox, if both have that name.
std::variant<Sandbox, Snapshot> find_sandbox_or_snapshot(const std::string& id);

}  // namespace sandfork::cli
