#include "apps/cli/providers.hpp"

#include <algorithm>
#include <list>

#include <sandfork/local.hpp>

#include "api/home.hpp"
#include "api/session_index.hpp"
#include "api/state.hpp"
#include "api/values/validate.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/program.hpp"
#include "apps/cli/project.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/text/strings.hpp"
#include "environments/sessions.hpp"
#include "remote/state/state_store.hpp"

namespace sandfork::cli {
namespace {

bool is_local_name(const std::string& name) {
  const Provider provider = local();
  return provider.find_snapshot(name) ||
         std::ranges::count(provider.list(), name, &SandboxInfo::name) > 0;
}

/// A session of format 1 records no project. It counts as this project's if `open` would adopt it.
void require_owned_or_adoptable(const std::string& resolved, const std::string& name) {
  const Provider provider = provider_of(resolved);
  std::optional<SandboxInfo> info;
  // A sandbox that is missing or damaged is for the command itself to report, or to remove.
  succeeds([&] { info = provider.connect(resolved).info(); });
  if (!info || !info->labels.contains(kSessionLabel) ||
      !environments::project_folder_of(provider, *info).empty())
    return;
  const EnvironmentOptions project =
      environment_for_sessions([&](const std::string&) -> const Provider& { return provider; });
  if (environment(project).find(info->labels.at(kSessionLabel))) return;
  fail(ErrorCode::not_found,
       "this project has no session " + quote(name) + "; " + info->id +
           " has that name, but is from an earlier release and has other settings. Use its id, or "
           "run `sandfork open` with --adopt " +
           info->id);
}

}  // namespace

bool is_remote_id(const std::string& id) { return remote::provider_in_id(id).has_value(); }

bool needs_remote_provider(const std::string& id_or_name) {
  bool is_needed = is_remote_id(id_or_name);
  if (is_needed || is_id(id_or_name)) return is_needed;
  // A lookup that fails here fails again in the handler, which reports it.
  succeeds([&] {
    const std::string home = resolve_home({});
    is_needed = remote::provider_with_name(home, id_or_name).has_value();
    if (is_needed || !is_valid_name(id_or_name)) return;
    const auto is_local = [](const SessionEntry& each) {
      return each.provider == kDefaultProvider;
    };
    if (std::ranges::all_of(SessionIndex(home, id_or_name).entries(), is_local)) return;
    // The remote session may be another project's, which the lookup would never get to.
    const Provider provider = local();
    ProviderDriver* const driver = &Internals::driver_of(provider);
    const auto driver_named = [&](const std::string& name) {
      is_needed = is_needed || name != kDefaultProvider;
      return is_needed ? nullptr : driver;
    };
    resolve_sandbox_name(id_or_name, {driver, driver_named, current_project_id()});
  });
  return is_needed;
}

bool any_remote_provider_in_use(const Arguments& /*arguments*/) {
  return !remote::providers_in_use(resolve_home({})).empty();
}

Provider provider_named(const std::string& name) {
  if (name == kDefaultProvider) return local();
  if (const auto& parts = heavy_parts()) return parts->make_provider(name);
  fail(ErrorCode::conflict, "the provider " + quote(name) +
                                " came into use while this command was starting; run it again");
}

Parameter provider_option(std::string help) { return {"--provider", "PROVIDER", std::move(help)}; }

Provider chosen_provider(const Arguments& arguments, const std::string& id) {
  const auto name = arguments.find("--provider");
  return name ? provider_named(*name) : provider_of(id);
}

Provider provider_of(const std::string& id) {
  if (const auto name = remote::provider_in_id(id)) return provider_named(*name);
  const auto other = is_id(id) ? std::nullopt : remote::provider_with_name(resolve_home({}), id);
  if (other && is_local_name(id))
    fail_input(quote(id) + " is a name at both local and " + *other + "; use an id");
  return provider_named(other.value_or(kDefaultProvider));
}

int for_each_provider_in_use(const std::function<void(const Provider&)>& visit) {
  visit(local());
  // The light program runs such a command only if no other provider was in use when it began.
  if (!heavy_parts()) return 0;
  int status = 0;
  for (const std::string& name : remote::providers_in_use(resolve_home({}))) {
    try {
      visit(provider_named(name));
    } catch (const Error& error) {
      print_notice("left out " + name + ": " + error.what());
      status = kFailed;
    }
  }
  return status;
}

std::string resolve_sandbox(const std::string& id_or_name) {
  if (!is_valid_name(id_or_name)) return id_or_name;
  const Provider provider = provider_of(id_or_name);
  std::list<Provider> others;
  const auto driver_named = [&](const std::string& name) -> ProviderDriver* {
    try {
      return &Internals::driver_of(others.emplace_back(provider_named(name)));
    } catch (const Error& error) {
      // The session may be at a custom provider, which only its own program knows.
      if (error.code() == ErrorCode::invalid_input) return nullptr;
      throw;
    }
  };
  const std::string project = current_project_id();
  std::string resolved =
      resolve_sandbox_name(id_or_name, {&Internals::driver_of(provider), driver_named, project});
  if (!project.empty()) require_owned_or_adoptable(resolved, id_or_name);
  return resolved;
}

Sandbox connect(const std::string& id) {
  const std::string resolved = resolve_sandbox(id);
  return provider_of(resolved).connect(resolved);
}

std::variant<Sandbox, Snapshot> find_sandbox_or_snapshot(const std::string& id) {
  const Provider provider = provider_of(id);
  std::string resolved;
  try {
    resolved = resolve_sandbox(id);
    return provider_of(resolved).connect(resolved);
  } catch (const Error& error) {
    // If the name is only that of other projects' sessions, the error says so.
    if (error.code() != ErrorCode::not_found || (resolved.empty() && !provider.find_snapshot(id)))
      throw;
  }
  auto snapshot = provider.find_snapshot(id);
  if (!snapshot) fail(ErrorCode::not_found, "there is no sandbox or snapshot " + quote(id));
  return std::move(*snapshot);
}

int remove_each(const std::string& noun, const std::vector<std::string>& ids,
                const std::function<bool(const std::string&)>& remove) {
  int status = 0;
  for (const std::string& id : ids) {
    try {
      if (!remove(id)) print_notice("there was no " + noun + " " + quote(id) + " to remove");
    } catch (const Error& error) {
      print_error(error);
      status = std::max(status, status_for(error));
    }
  }
  return status;
}

}  // namespace sandfork::cli
