#include "environments/sessions.hpp"

#include <algorithm>

#include "api/capability_checks.hpp"
#include "api/state.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/net/certificates.hpp"
#include "base/text/strings.hpp"
#include "environments/cache.hpp"
#include "environments/environment.hpp"
#include "environments/project_identity.hpp"
#include "environments/template.hpp"

namespace sandfork::environments {
namespace {

SessionSlot claim_slot(const EnvironmentOptions& environment, const std::string& session) {
  return {environment, session,
          environment.project.empty() ? "" : claim_project_id(environment.project)};
}

CreateOptions plan_creation(const EnvironmentOptions& environment, const std::string& session,
                            const SessionSlot& slot, const OpenOptions& options) {
  CreateOptions create{.from = options.from,
                       .name = slot.sandbox_name(),
                       .cwd = options.cwd,
                       .env = options.env,
                       .user = options.user,
                       .network = options.network,
                       .host_ports = options.host_ports,
                       .secrets = options.secrets,
                       .limits = options.limits,
                       .labels = options.labels,
                       .durable = true,
                       .rename_assist = options.rename_assist,
                       .detached = true,
                       .idle = options.idle,
                       .stop = options.stop,
                       .on_progress = options.on_progress};
  create.labels[kSessionLabel] = session;
  create = with_settings_of(environment, std::move(create));
  create.from.reset();  // The caller chooses the snapshot.
  if (options.idle == kDefaultIdle &&
      !environment.provider.capabilities().supports(Capability::idle_stop))
    create.idle.reset();
  require_supported(validated(create));  // Before a template is prepared for nothing.
  return create;
}

void resume(const Sandbox& sandbox, const EnvironmentOptions& environment,
            const OpenOptions& options) {
  const SandboxInfo info = sandbox.info();
  // Set the policy first, so that nothing runs under one that the caller did not ask for.
  if (options.network && options.network->applied_to(info.network) != info.network) {
    if (!options.parent.empty())
      fail(ErrorCode::conflict, "the session " + quote(options.parent) +
                                    " has another network policy, which its child cannot change");
    sandbox.network().set_policy(*options.network);
  }
  for (const HostPort& port : options.host_ports.value_or(std::vector<HostPort>())) {
    if (options.parent.empty() && std::ranges::count(info.host_ports, port) == 0)
      sandbox.network().add_host_port(port);
  }
  info.status == SandboxStatus::paused ? sandbox.resume() : sandbox.start();
  if (!options.on_progress) return;
  if (!info.damage.empty()) options.on_progress({Progress::Kind::notice, info.damage});
  if ((environment.trust_host_ca || trusts_host_ca_everywhere()) &&
      !info.env.contains(kCertificateVariables[0]))
    options.on_progress({Progress::Kind::notice,
                         "this session was made without the host's certificates, and only a new "
                         "one can have them"});
  if (!options.network && environment.network &&
      environment.network->applied_to(info.network) != info.network) {
    options.on_progress({Progress::Kind::notice,
                         "this session keeps its own network policy, which is not the project's; "
                         "`sandfork network` changes it"});
  }
}

/// Without snapshots, a session is prepared under its own name, where another process would find
/// it.
Sandbox prepare_or_resume(const EnvironmentOptions& environment, const SessionSlot& slot,
                          const CreateOptions& create, const OpenOptions& options) {
  const TaskOptions task{options.stop, options.on_progress};
  const Cache cache(environment.provider);
  const std::string subject = "session " + slot.sandbox_name();
  const Lock in_use = cache.begin_use(task);
  const Lock lock = cache.lock_key(digest_of(subject), task);
  if (auto existing = slot.take(create)) {
    if (!cache.recall(subject, "unfinished")) {
      resume(*existing, environment, options);
      return std::move(*existing);
    }
    existing->destroy();
  }
  if (options.on_progress) {
    options.on_progress(
        {Progress::Kind::notice, environment.provider.name() +
                                     " has no snapshots, so each new session is prepared afresh"});
  }
  cache.remember(subject, "unfinished", "");
  Sandbox sandbox =
      slot.create(create, [&] { return prepare_afresh(environment, task, {}, create); });
  cache.remember(subject, "finished", "");
  return sandbox;
}

Sandbox create_or_resume(const EnvironmentOptions& environment, const std::string& session,
                         const OpenOptions& options) {
  const SessionSlot slot = claim_slot(environment, session);
  CreateOptions create = plan_creation(environment, session, slot, options);
  if (!options.from && !environment.provider.capabilities().supports(Capability::snapshot))
    return prepare_or_resume(environment, slot, create, options);
  // Another process may create or destroy it, or collect its template, between our look and our
  // call.
  constexpr int kAttempts = 5;
  for (int attempt = 1;; ++attempt) {
    auto existing = slot.take(create);
    if (!existing)
      create.from =
          options.from
              ? *options.from
              : SnapshotRef(prepare_template(environment, {options.stop, options.on_progress}));
    try {
      if (!existing) return slot.create(create, [&] { return create_sandbox(create); });
      resume(*existing, environment, options);
      return std::move(*existing);
    } catch (const Error& error) {
      const bool lost_a_race = error.code() == ErrorCode::not_found ||
                               (!existing && error.code() == ErrorCode::conflict);
      if (attempt == kAttempts || !lost_a_race) throw;
    }
  }
}

}  // namespace

std::optional<Sandbox> find_session(const EnvironmentOptions& environment,
                                    const std::string& session) {
  const SessionSlot slot(environment, session,
                         environment.project.empty() ? "" : project_id(environment.project));
  return slot.find(plan_creation(environment, session, slot, {}));
}

void adopt_session(const EnvironmentOptions& environment, const std::string& session,
                   const std::string& sandbox) {
  claim_slot(environment, session).adopt(environment.provider.connect(sandbox));
}

Sandbox open_session(const EnvironmentOptions& environment, const std::string& session,
                     const OpenOptions& options) {
  validate_session(session);
  const bool is_child = !options.parent.empty();
  Sandbox sandbox = create_or_resume(environment, is_child ? options.parent : session, options);
  Internals::state_of(sandbox).is_borrowed = is_child;
  return sandbox;
}

}  // namespace sandfork::environments
