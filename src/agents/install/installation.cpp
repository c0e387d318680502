#include "agents/install/installation.hpp"

#include <algorithm>

#include "api/state.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/ids.hpp"
#include "base/net/certificates.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

/// Rises when the same options come to install something else.
constexpr const char* kRecipe = "2";
constexpr int kManifestFormat = 1;

std::string key_of(const std::string& start, const std::vector<Part>& parts) {
  Sha256 hash;
  hash.add_field(start);
  for (const Part& part : parts) hash.add_field(part.key);
  return hash.finish();
}

/// A program that was installed by a step with another nonce is not the same program.
std::string with_nonces(std::string key, const std::vector<Part>& parts) {
  for (const Part& part : parts) key += part.nonce;
  return key;
}

Plan plan_of(const Definition& definition, const Provider& provider, const TaskOptions& options) {
  if (!definition.plan)
    fail(ErrorCode::invalid_input,
         definition.name + " needs no sandbox, and has nothing to install");
  return definition.plan(provider, options);
}

// These say what is installed, and are written last. They tell the agent nothing that it cannot
// see. A sandbox has the extensions of one agent at a time.
constexpr const char* kExtensionsMark = "/opt/sandfork/.extensions.json";
std::string program_mark(const std::string& agent) { return folder_of(agent) + "/program.json"; }

Json read_mark(const Sandbox& sandbox, const std::string& path) {
  try {
    return Json::parse(sandbox.files().read(path));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
    return {};
  }
}

}  // namespace

Installation::Installation(const Definition& definition, const Provider& provider,
                           const TaskOptions& options)
    : agent_(definition.name),
      plan_(plan_of(definition, provider, options)),
      program_key_(with_nonces(key_of(agent_ + " " + kRecipe, plan_.program), plan_.program)),
      fingerprint_(key_of(key_of(agent_ + " " + kRecipe, plan_.program), plan_.extensions)) {}

JsonText Installation::manifest() const {
  return Json::object(
             {{"format", kManifestFormat}, {"agent", agent_}, {"fingerprint", fingerprint_}})
      .with(plan_.manifest)
      .compact()
      .pretty();
}

environments::Extension Installation::added_to(environments::Extension extension,
                                               const TaskOptions& options) const {
  const auto stage_for = [&](const Part& part) -> environments::Stage {
    return {agent_ + " " + kRecipe + " " + part.key,
            [this, &options, install = part.install](const Sandbox& sandbox) {
              InstallTarget site(sandbox, agent_, options);
              install(site);
            },
            part.nonce};
  };
  auto& first = extension.early_stages.empty() ? extension.stages : extension.early_stages;
  std::ranges::transform(plan_.program, std::inserter(first, first.begin()), stage_for);
  extension.stages.push_back(
      stage_for({fingerprint_, [this](InstallTarget& site) { install_extensions(site); }}));
  extension.purpose += " " + agent_;
  return extension;
}

Snapshot Installation::prepare(const EnvironmentOptions& environment,
                               const environments::Extension& extension,
                               const TaskOptions& options) const {
  return environments::prepare_template(environment, options, added_to(extension, options));
}

Sandbox Installation::prepare_afresh(const EnvironmentOptions& environment,
                                     const environments::Extension& extension,
                                     const TaskOptions& options) const {
  return environments::prepare_afresh(environment, options, added_to(extension, options),
                                      {.network = environment.network,
                                       .secrets = environment.secrets,
                                       .trust_host_ca = environment.trust_host_ca,
                                       .limits = environment.limits});
}

void Installation::install(const Sandbox& sandbox, const TaskOptions& options) const {
  const bool has_program = read_mark(sandbox, program_mark(agent_)) == program_key_;
  if (has_program && read_mark(sandbox, kExtensionsMark)["fingerprint"] == fingerprint_) return;
  InstallTarget site(sandbox, agent_, options);
  sandbox.files().remove(kExtensionsMark);
  if (!has_program) {
    sandbox.files().remove(program_mark(agent_));
    sandbox.files().remove(program_folder_of(agent_), {.recursive = true});
    const bool may_be_closed = sandbox.capabilities().supports(Capability::network) &&
                               sandbox.info().network.mode != NetworkMode::allow_all;
    plan_.is_built_online&& may_be_closed ? build_program_elsewhere(site) : install_program(site);
  }
  install_extensions(site);
}

void Installation::install_program(InstallTarget& site) const {
  for (const Part& part : plan_.program) part.install(site);
}

/// From the sandbox's image, so that nothing of the sandbox itself gets a network.
void Installation::build_program_elsewhere(const InstallTarget& site) const {
  const Provider& provider = site.sandbox().provider();
  const SandboxInfo info = site.sandbox().info();
  const Sandbox builder =
      create_sandbox({.provider = provider,
                      .image = info.image,
                      .trust_host_ca = info.env.contains(kCertificateVariables[0]),
                      .stop = site.options().stop,
                      .on_progress = site.options().on_progress});
  InstallTarget there(builder, agent_, site.options());
  install_program(there);
  const std::filesystem::path copy = Internals::home_of(provider) / random_id("moving");
  const ScopeGuard remove([&] { std::filesystem::remove_all(copy); });
  builder.files().download(program_folder_of(agent_), copy);
  site.sandbox().files().upload(copy, program_folder_of(agent_));
}

void Installation::install_extensions(InstallTarget& site) const {
  site.withdraw();
  for (const Part& part : plan_.extensions) part.install(site);
  const Files files = site.sandbox().files();
  files.write(program_mark(agent_), Json(program_key_).dump());
  files.write(
      kExtensionsMark,
      Json::object({{"agent", agent_}, {"fingerprint", fingerprint_}, {"skills", plan_.skills}})
          .dump());
}

std::vector<std::string> installed_skills(const Sandbox& sandbox, const std::string& agent) {
  const Json mark = read_mark(sandbox, kExtensionsMark);
  if (mark["agent"] != agent)
    fail(
        ErrorCode::conflict,
        agent + " is not installed in this sandbox; call the agent's `prepare` or `install` first");
  return mark["skills"].texts();
}

}  // namespace sandfork::agents
