// The one place where the command line names providers.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include <sandfork/environment.hpp>
#include <sandfork/sandbox.hpp>

#include "apps/cli/command_spec.hpp"

namespace sandfork::cli {

inline constexpr const char* kDefaultProvider = "local";

/// The heavy program says how to make the others. In the light one, asking for any but `local`
/// starts the command afresh in the heavy one; so a command gets its providers before it does
/// anything.
void make_other_providers_with(ProviderNamed make);

Provider provider_named(const std::string& name = kDefaultProvider);

Parameter provider_option(std::string help = "Where it runs (default: local)");
/// The one that `--provider` names; or else that of `id`; or else `local`.
Provider chosen_provider(const Arguments& arguments, const std::string& id = "");

/// The provider of an existing sandbox, snapshot or image.
Provider provider_of(const std::string& id);

/// Calls `visit` with `local`, and with each other at which something was made. Reports a failure
/// of one of those, and goes on. Returns the exit status.
int for_each_provider_in_use(const std::function<void(const Provider&)>& visit);

/// What `Provider::connect` and `destroy` must be given, so that a session's name means the current
/// project's session.
std::string resolve_sandbox(const std::string& id_or_name);
Sandbox connect(const std::string& id);

/// The sandbox, if both have that name.
std::variant<Sandbox, Snapshot> find_sandbox_or_snapshot(const std::string& id);

}  // namespace sandfork::cli
