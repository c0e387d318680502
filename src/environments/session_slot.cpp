// Finds the sandbox of an environment's session, and never that of another project.
#include <algorithm>

#include "api/host_env_driver.hpp"
#include "api/state.hpp"
#include "api/values/network_values.hpp"
#include "api/values/validate.hpp"
#include "api/values/variables.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/json/json.hpp"
#include "base/text/strings.hpp"
#include "environments/project_identity.hpp"
#include "environments/sessions.hpp"

namespace sandfork::environments {
namespace {

std::string name_from(const std::string& digest) {
  return kSessionPrefix + digits_of(digest).substr(0, 40);
}

std::string index_name(const std::string& session) {
  return is_valid_name(session) ? session : name_from(digest_of(session));
}

/// Returns the environment's folder in printable form, which is enough to show and compare it.
std::string folder_of(const EnvironmentOptions& environment) {
  std::error_code gone;
  return printable(
      (environment.project.empty() ? std::filesystem::current_path(gone) : environment.project)
          .native());
}

/// Hashes the settings. It covers the names of variables but not their values, which may be secret.
std::string digest_of_settings(const EnvironmentOptions& environment) {
  const NetworkPolicy policy = policy_or_default(environment.network);
  Sha256 digest;
  digest.add_field(Json::array({to_string(policy.mode), policy.allow, policy.deny}).dump());
  for (const Env* variables : {&environment.env, &environment.host_env}) {
    for (const auto& [name, value] : *variables) digest.add_field(name);
  }
  for (const Secret& secret : environment.secrets) digest.add_field(to_string(secret));
  return digest.finish();
}

std::optional<Sandbox> try_connect(const Provider& provider, const std::string& sandbox) {
  const auto id = id_of_sandbox(Internals::driver_of(provider), sandbox);
  return unless_error(ErrorCode::not_found,
                      [&] { return id ? std::optional(provider.connect(*id)) : std::nullopt; });
}

/// In format 1, only the local store can tell which variables came from the image.
Env image_env_of(const Provider& provider, const SandboxInfo& info) {
  Env env = info.image_env;
  if (provider.capabilities().mode(Capability::images) != CapabilityMode::full) return env;
  for (const Image& image : provider.list_images()) {
    if (image.name == info.image) env.insert(image.env.begin(), image.env.end());
  }
  return env;
}

/// Describes how a session differs from `wanted`, for a message. Returns "" if it does not.
std::string differences(const Sandbox& sandbox, const CreateOptions& wanted) {
  const SandboxInfo info = sandbox.info();
  std::vector<std::string> found;
  if (info.network != policy_or_default(wanted.network)) found.emplace_back("the network policy");
  if (!std::ranges::is_permutation(info.secrets, wanted.secrets.value_or(std::vector<Secret>())))
    found.emplace_back("the secrets");
  std::map<std::string, std::optional<std::string>> values(wanted.env.begin(), wanted.env.end());
  for (const auto& [name, text] : wanted.host_env) values.emplace(name, try_expand_variables(text));
  for (const std::string& name : given_variables(info.env, image_env_of(sandbox.provider(), info)))
    values.emplace(name, std::nullopt);
  for (const auto& [name, value] : values) {
    if (!info.env.contains(name) || info.env.at(name) != value)
      found.push_back("the variable " + printable(name));
  }
  return join(found, ", ");
}

/// Marks the `${VAR}` variables of a format 1 session, which stored them like any other value.
void note_host_env(const Sandbox& sandbox, const Env& wanted) {
  auto* driver = dynamic_cast<HostEnvDriver*>(Internals::state_of(sandbox).driver.get());
  if (driver == nullptr || wanted.empty()) return;
  const SandboxInfo info = sandbox.info();
  Env lacking = wanted;
  std::erase_if(lacking, [&](const auto& each) {
    return !info.env.contains(each.first) || info.host_env.contains(each.first);
  });
  if (!lacking.empty()) driver->add_host_env(lacking);
}

/// Whether the folder in which a session was last opened is gone, or is another project's now.
bool has_lost_its_folder(const SessionEntry& entry) {
  bool is_there = entry.project.empty();
  succeeds([&] { is_there = is_there || project_id(entry.folder) == entry.project; });
  return !is_there;
}

void notify(const CreateOptions& options, const std::string& text) {
  if (options.on_progress) options.on_progress({Progress::Kind::notice, text});
}

}  // namespace

void validate_session(const std::string& session) {
  constexpr std::size_t kLongest = 1024;
  if (session.empty() || session.size() > kLongest || !is_utf8(session))
    fail_input(quote(session) + " is not a valid session name: use 1 to 1024 bytes of UTF-8");
}

SessionSlot::SessionSlot(const EnvironmentOptions& environment, const std::string& session,
                         const std::string& project)
    : environment_(&environment),
      session_(session),
      name_(index_name(session)),
      index_(Internals::home_of(environment.provider), name_),
      own_{.provider = environment.provider.name(),
           .project = project,
           .folder = folder_of(environment),
           .sandbox = name_from(Sha256().add_field(project).add_field(session).finish()),
           .settings = project.empty() ? digest_of_settings(environment) : ""} {
  validate_session(session);
}

std::optional<SessionEntry> SessionSlot::entry() const {
  for (SessionEntry& entry : index_.entries()) {
    if (entry.provider == own_.provider && entry.project == own_.project) return std::move(entry);
  }
  return std::nullopt;
}

// Environments without a project share their sessions, and two programs may choose the same name.
void SessionSlot::require_same_program(const SessionEntry& entry, const Sandbox& sandbox) const {
  if (!own_.project.empty() || entry.folder == own_.folder) return;
  if (entry.settings == own_.settings &&
      std::ranges::includes(sandbox.info().env, environment_->env))
    return;
  fail(ErrorCode::conflict,
       "the session " + quote(session_) + " has no project, and was opened from " +
           quote(entry.folder) +
           " with another network policy, other variables or other secrets; open it from there, "
           "choose another name, or use a project, which has sessions of its own");
}

std::optional<Sandbox> SessionSlot::find_own() const {
  std::optional<Sandbox> sandbox = try_connect(environment_->provider, own_.sandbox);
  const std::optional<SessionEntry> noted = entry();
  if (!sandbox && noted && noted->sandbox != own_.sandbox)
    sandbox = try_connect(environment_->provider, noted->sandbox);
  if (!sandbox) return find_from_before_the_project();
  if (noted) require_same_program(*noted, *sandbox);
  if (!noted && is_adopted(*sandbox))
    fail(ErrorCode::conflict, "another project has adopted the session " + quote(session_) +
                                  ", which is " + sandbox->id() + "; --adopt takes it back");
  return sandbox;
}

std::optional<Sandbox> SessionSlot::find_from_before_the_project() const {
  if (own_.project.empty()) return std::nullopt;
  for (const SessionEntry& entry : index_.entries()) {
    if (entry.provider == own_.provider && entry.project.empty() && entry.folder == own_.folder)
      return try_connect(environment_->provider, entry.sandbox);
  }
  return std::nullopt;
}

std::optional<Sandbox> SessionSlot::find_unowned() const {
  std::optional<Sandbox> sandbox = try_connect(environment_->provider, name_);
  if (!sandbox) return std::nullopt;
  if (!Internals::state_of(*sandbox).is_session)
    fail(ErrorCode::conflict, "the name " + quote(name_) +
                                  " is taken by a sandbox that is not a session; choose another");
  return is_adopted(*sandbox) ? std::nullopt : std::move(sandbox);
}

bool SessionSlot::is_adopted(const Sandbox& sandbox) const {
  return std::ranges::count(index_.entries(), sandbox.id(), &SessionEntry::sandbox) > 0;
}

std::optional<Sandbox> SessionSlot::find(const CreateOptions& wanted) const {
  if (auto sandbox = find_own()) return sandbox;
  auto unowned = find_unowned();
  return unowned && differences(*unowned, wanted).empty() ? std::move(unowned) : std::nullopt;
}

std::optional<Sandbox> SessionSlot::take(const CreateOptions& wanted) const {
  const Lock lock = index_.lock();
  SessionEntry now = own_;
  const std::optional<SessionEntry> noted = entry();
  std::optional<Sandbox> sandbox = find_own();
  if (sandbox) {
    if (id_of_sandbox(Internals::driver_of(environment_->provider), own_.sandbox) != sandbox->id())
      now.sandbox = sandbox->id();
  } else {
    sandbox = find_unowned();
    if (!sandbox || !differences(*sandbox, wanted).empty()) return std::nullopt;
    now.sandbox = sandbox->id();
    notify(wanted, "the session " + quote(session_) +
                       " is from an earlier release, which recorded no project; it is now adopted" +
                       (own_.project.empty() ? "" : " by " + quote(own_.folder)));
  }
  if (noted != now) index_.write(now);
  if (now.sandbox != own_.sandbox) note_host_env(*sandbox, wanted.host_env);
  return sandbox;
}

Sandbox SessionSlot::create(const CreateOptions& wanted,
                            const std::function<Sandbox()>& make) const {
  const Lock lock = index_.lock();
  if (find_own()) fail(ErrorCode::conflict, "the session " + quote(session_) + " exists already");
  mention_earlier_sessions(wanted);
  index_.write(own_);
  return make();
}

void SessionSlot::mention_earlier_sessions(const CreateOptions& wanted) const {
  const auto mention = [&](const std::string& id, const std::string& origin) {
    notify(
        wanted,
        "this is a new session; the earlier one is " + id + ", " + origin +
            ". To have that one here, remove the new one, and run `sandfork open` with --adopt " +
            id);
  };
  if (const auto unowned = find_unowned())
    mention(unowned->id(),
            "which is from an earlier release, and differs in " + differences(*unowned, wanted));
  for (const SessionEntry& entry : index_.entries()) {
    if (entry.provider != own_.provider || entry.project == own_.project ||
        !has_lost_its_folder(entry))
      continue;
    if (const auto id = id_of_sandbox(Internals::driver_of(environment_->provider), entry.sandbox))
      mention(*id, "whose project is no longer at " + quote(entry.folder));
  }
}

void SessionSlot::adopt(const Sandbox& sandbox) const {
  const Labels labels = sandbox.info().labels;
  if (!labels.contains(kSessionLabel) || labels.at(kSessionLabel) != session_)
    fail_input(sandbox.id() + " is not a session named " + quote(session_));
  const Lock lock = index_.lock();
  const auto noted = entry();
  const auto own = noted ? try_connect(environment_->provider, noted->sandbox) : std::nullopt;
  if (own && own->id() != sandbox.id())
    fail(ErrorCode::conflict, "there is a session " + quote(session_) +
                                  " here already; to replace it, first remove " + own->id());
  SessionEntry now = own_;
  now.sandbox = sandbox.id();
  index_.write(now);
  for (const SessionEntry& entry : index_.entries()) {
    if (entry.provider == now.provider && entry.project != now.project &&
        id_of_sandbox(Internals::driver_of(environment_->provider), entry.sandbox) == now.sandbox)
      index_.remove(entry);
  }
}

std::string project_folder_of(const Provider& provider, const SandboxInfo& info) {
  const auto label = info.labels.find(kSessionLabel);
  if (label == info.labels.end()) return "";
  for (const SessionEntry& entry :
       SessionIndex(Internals::home_of(provider), index_name(label->second)).entries()) {
    if (entry.provider == provider.name() && !entry.project.empty() &&
        id_of_sandbox(Internals::driver_of(provider), entry.sandbox) == info.id)
      return entry.folder;
  }
  return "";
}

}  // namespace sandfork::environments
