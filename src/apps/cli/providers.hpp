// Finds the provider, sandbox or snapshot that an argument refers to.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include <sandfork/environment.hpp>
#include <sandfork/sandbox.hpp>

#include "apps/cli/command_spec.hpp"

namespace sandfork::cli {

inline constexpr const char* kDefaultProvider = "local";

// These functions tell, before a handler runs, whether it will need a provider other than `local`.

bool is_remote_id(const std::string& id);
/// Returns whether looking up this sandbox or snapshot involves a remote provider.
bool needs_remote_provider(const std::string& id_or_name);
/// Returns whether the store knows of a sandbox or a snapshot at any remote provider.
bool any_remote_provider_in_use(const Arguments& arguments);

/// Returns the provider of that name. The light program can make only `local`.
Provider provider_named(const std::string& name = kDefaultProvider);

Parameter provider_option(std::string help = "Where it runs (default: local)");
/// Returns the provider that `--provider` names, or else the one that owns `id`, or else `local`.
Provider chosen_provider(const Arguments& arguments, const std::string& id = "");

/// Returns the provider that owns a sandbox, snapshot or image.
Provider provider_of(const std::string& id);

/// Calls `visit` with `local`, and with each remote provider that has a sandbox or a snapshot. A
/// remote provider's failure is reported and skipped. Returns the exit status.
int for_each_provider_in_use(const std::function<void(const Provider&)>& visit);

/// Returns what to pass to `Provider::connect` or `destroy`, so that a session's name means the
/// current project's session.
std::string resolve_sandbox(const std::string& id_or_name);
Sandbox connect(const std::string& id);

/// Prefers the sandbox if a snapshot has the same name.
std::variant<Sandbox, Snapshot> find_sandbox_or_snapshot(const std::string& id);

/// Calls `remove` with each id, which returns false if there was no such thing. As with rm(1), a
/// failure is reported and the rest are still removed. Returns the exit status.
int remove_each(const std::string& noun, const std::vector<std::string>& ids,
                const std::function<bool(const std::string&)>& remove);

}  // namespace sandfork::cli
