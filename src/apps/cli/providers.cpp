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
#include "environments/session_slot.hpp"
#include "remote/state/state_store.hpp"

namespace sandfork::cli {
namespace {

ProviderNamed& maker_of_others() {
  static ProviderNamed make;
  return make;
}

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
  best_effort([&] { info = provider.connect(resolved).info(); });
  if (!info || !info->labels.contains(kSessionLabel) ||
      !environments::project_folder_of(provider, *info).empty())
    return;
  EnvironmentOptions project = environment_for_sessions();
  project.provider = provider;
  if (environment(project).find(info->labels.at(kSessionLabel))) return;
  fail(ErrorCode::not_found,
       "this project has no session " + quote(name) + "; " + info->id +
           " has that name, but is from an earlier release and has other settings. Use its id, or "
           "run `sandfork open` with --adopt " +
           info->id);
}

}  // namespace

void make_other_providers_with(ProviderNamed make) { maker_of_others() = std::move(make); }

Provider provider_named(const std::string& name) {
  if (name == kDefaultProvider) return local();
  if (!maker_of_others()) hand_over_to_heavy_program();
  return maker_of_others()(name);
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
    fail(ErrorCode::invalid_input,
         quote(id) + " is a name at both local and " + *other + "; use an id");
  return provider_named(other.value_or(kDefaultProvider));
}

int for_each_provider_in_use(const std::function<void(const Provider&)>& visit) {
  std::vector<Provider> others;
  for (const std::string& name : remote::providers_in_use(resolve_home({})))
    others.push_back(provider_named(name));
  visit(local());
  int status = 0;
  for (const Provider& provider : others) {
    try {
      visit(provider);
    } catch (const Error& error) {
      print_notice("left out " + provider.name() + ": " + error.what());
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
      // A program may have a provider of its own.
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

}  // namespace sandfork::cli
