#include "agents/install/installation.hpp"

#include <algorithm>

#include "api/state.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/ids.hpp"
#include "base/net/certificates.hpp"

namespace sandfork::agents {
namespace {

/// Raise this whenever the same options come to install something else. It is in the cache keys.
constexpr const char* kInstallVersion = "2";
constexpr int kManifestFormat = 1;

std::string key_of(const std::string& start, const std::vector<InstallPart>& parts) {
  Sha256 hash;
  hash.add_field(start);
  for (const InstallPart& part : parts) hash.add_field(part.key);
  return hash.finish();
}

/// A program that was installed by a step with another nonce is not the same program.
std::string with_nonces(std::string key, const std::vector<InstallPart>& parts) {
  for (const InstallPart& part : parts) key += part.nonce;
  return key;
}

InstallPlan plan_of(const Definition& definition, const Provider& provider,
                    const TaskOptions& options) {
  if (!definition.plan)
    fail_input(definition.name + " needs no sandbox, and has nothing to install");
  return definition.plan(provider, options);
}

// The marker files say what is installed, and are written last. They reveal nothing that the agent
// cannot see anyway. A sandbox has the extensions of one agent at a time.
constexpr const char* kExtensionsMarker = "/opt/sandfork/.extensions.json";
std::string program_marker(const std::string& agent) { return folder_of(agent) + "/program.json"; }

Json read_marker(const Sandbox& sandbox, const std::string& path) {
  return unless_error(ErrorCode::not_found,
                      [&] { return Json::parse(sandbox.files().read(path)); });
}

}  // namespace

Installation::Installation(const Definition& definition, const Provider& provider,
                           const TaskOptions& options)
    : agent_(definition.name),
      plan_(plan_of(definition, provider, options)),
      program_key_(
          with_nonces(key_of(agent_ + " " + kInstallVersion, plan_.program), plan_.program)),
      fingerprint_(
          key_of(key_of(agent_ + " " + kInstallVersion, plan_.program), plan_.extensions)) {}

JsonText Installation::manifest() const {
  return Json::object(
             {{"format", kManifestFormat}, {"agent", agent_}, {"fingerprint", fingerprint_}})
      .with(plan_.manifest)
      .compact()
      .pretty();
}

environments::TemplateExtension Installation::added_to(environments::TemplateExtension extension,
                                                       const TaskOptions& options) const {
  const auto stage_for = [&](const InstallPart& part) -> environments::Stage {
    return {agent_ + " " + kInstallVersion + " " + part.key,
            [this, &options, install = part.install](const Sandbox& sandbox) {
              InstallTarget target(sandbox, agent_, options);
              install(target);
            },
            part.nonce};
  };
  auto& first = extension.early_stages.empty() ? extension.stages : extension.early_stages;
  std::ranges::transform(plan_.program, std::inserter(first, first.begin()), stage_for);
  extension.stages.push_back(
      stage_for({fingerprint_, [this](InstallTarget& target) { install_extensions(target); }}));
  extension.purpose += " " + agent_;
  return extension;
}

Snapshot Installation::prepare(const EnvironmentOptions& environment,
                               const environments::TemplateExtension& extension,
                               const TaskOptions& options) const {
  return environments::prepare_template(environment, options, added_to(extension, options));
}

Sandbox Installation::prepare_afresh(const EnvironmentOptions& environment,
                                     const environments::TemplateExtension& extension,
                                     const TaskOptions& options) const {
  return environments::prepare_afresh(environment, options, added_to(extension, options),
                                      {.network = environment.network,
                                       .secrets = environment.secrets,
                                       .trust_host_ca = environment.trust_host_ca,
                                       .limits = environment.limits});
}

void Installation::install(const Sandbox& sandbox, const TaskOptions& options) const {
  const bool has_program = read_marker(sandbox, program_marker(agent_)) == program_key_;
  if (has_program && read_marker(sandbox, kExtensionsMarker)["fingerprint"] == fingerprint_) return;
  InstallTarget target(sandbox, agent_, options);
  sandbox.files().remove(kExtensionsMarker);
  if (!has_program) {
    sandbox.files().remove(program_marker(agent_));
    sandbox.files().remove(program_folder_of(agent_), {.recursive = true});
    const bool may_be_closed = sandbox.capabilities().supports(Capability::network) &&
                               sandbox.info().network.mode != NetworkMode::allow_all;
    (may_be_closed && plan_.is_built_online) ? build_program_elsewhere(target)
                                             : install_program(target);
  }
  install_extensions(target);
}

void Installation::install_program(InstallTarget& target) const {
  for (const InstallPart& part : plan_.program) part.install(target);
}

/// Builds in a new sandbox of the same image, so that the target itself never gets a network.
void Installation::build_program_elsewhere(const InstallTarget& target) const {
  const Provider& provider = target.sandbox().provider();
  const SandboxInfo info = target.sandbox().info();
  const Sandbox builder =
      create_sandbox({.provider = provider,
                      .image = info.image,
                      .trust_host_ca = info.env.contains(kCertificateVariables[0]),
                      .stop = target.options().stop,
                      .on_progress = target.options().on_progress});
  InstallTarget there(builder, agent_, target.options());
  install_program(there);
  const std::filesystem::path copy = Internals::home_of(provider) / random_id("moving");
  const ScopeGuard remove([&] { std::filesystem::remove_all(copy); });
  builder.files().download(program_folder_of(agent_), copy);
  target.sandbox().files().upload(copy, program_folder_of(agent_));
}

void Installation::install_extensions(InstallTarget& target) const {
  target.undo_claims();
  for (const InstallPart& part : plan_.extensions) part.install(target);
  const Files files = target.sandbox().files();
  files.write(program_marker(agent_), Json(program_key_).dump());
  files.write(
      kExtensionsMarker,
      Json::object({{"agent", agent_}, {"fingerprint", fingerprint_}, {"skills", plan_.skills}})
          .dump());
}

std::vector<std::string> installed_skills(const Sandbox& sandbox, const std::string& agent) {
  const Json mark = read_marker(sandbox, kExtensionsMarker);
  if (mark["agent"] != agent)
    fail(
        ErrorCode::conflict,
        agent + " is not installed in this sandbox; call the agent's `prepare` or `install` first");
  return mark["skills"].texts();
}

}  // namespace sandfork::agents
