// Implements `Environment`. Templates and sessions have their own files in this folder.
#include "environments/environment.hpp"

#include "api/capability_checks.hpp"
#include "api/state.hpp"
#include "api/values/network_values.hpp"
#include "api/values/validate.hpp"
#include "api/values/variables.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "environments/project.hpp"
#include "environments/sessions.hpp"
#include "environments/template.hpp"

namespace sandfork {

CreateOptions environments::with_settings_of(const EnvironmentOptions& environment,
                                             CreateOptions options) {
  options.provider = environment.provider;
  options.network = layered(environment.network, options.network);
  if (!options.secrets) options.secrets = environment.secrets;
  options.trust_host_ca = options.trust_host_ca || environment.trust_host_ca;
  options.limits = with_defaults(options.limits, environment.limits);
  if (!options.from) add_default_env(options, environment.env, environment.host_env);
  return options;
}

Environment environment(EnvironmentOptions options) {
  return annotated(options.provider.name(), "environment", [&] {
    validated({.image = options.image,
               .env = options.env,
               .network = options.network,
               .secrets = options.secrets,
               .limits = options.limits,
               .host_env = options.host_env});
    if (options.limits.ttl) fail_input("an environment takes no `ttl`; give it to `open`");
    validated({.env = options.env,
               .network = options.prepare_network,
               .secrets = options.prepare_secrets,
               .host_env = options.host_env});
    require_supported({.provider = options.provider,
                       .image = options.image,
                       .network = options.network,
                       .secrets = options.secrets,
                       .limits = options.limits});
    require_supported({.provider = options.provider,
                       .network = options.prepare_network,
                       .secrets = options.prepare_secrets});
    for (const PrepareStep& step : options.prepare) {
      if (step.text().empty()) fail_input("a step of `prepare` has an empty command or revision");
      if (!step.callback()) validate_command(step.text());
    }
    if (!options.project.empty()) {
      open_dir(AT_FDCWD, options.project);
      options.project = std::filesystem::canonical(options.project);
    }
    return Environment(std::move(options));
  });
}

Environment image(std::string reference, EnvironmentOptions options) {
  options.image = std::move(reference);
  return environment(std::move(options));
}

Environment dockerfile(EnvironmentOptions options) {
  if (options.image) fail_input("`dockerfile` takes no image: the Dockerfile names its own");
  return environment(std::move(options));
}

Environment::Environment(EnvironmentOptions options)
    : options_(std::make_shared<const EnvironmentOptions>(std::move(options))) {}

Snapshot Environment::prepare(const TaskOptions& options) const {
  return annotated(options_->provider.name(), "prepare",
                   [&] { return environments::prepare_template(*options_, options); });
}

Sandbox Environment::create_sandbox(const CreateOptions& options) const {
  CreateOptions copy = environments::with_settings_of(*options_, options);
  if (!copy.from) copy.from = prepare({options.stop, options.on_progress});
  return sandfork::create_sandbox(copy);
}

Sandbox Environment::open(const std::string& session, const OpenOptions& options) const {
  return annotated(options_->provider.name(), "open",
                   [&] { return environments::open_session(*options_, session, options); });
}

std::optional<Sandbox> Environment::find(const std::string& session) const {
  return annotated(options_->provider.name(), "find",
                   [&] { return environments::find_session(*options_, session); });
}

bool Environment::destroy(const std::string& session) const {
  const auto sandbox = find(session);
  if (sandbox) sandbox->destroy();
  return sandbox.has_value();
}

}  // namespace sandfork
