// Providers, and the environments on them.
#include "api/values/variables.hpp"
#include "bind.hpp"
#include "environments/limits.hpp"
#include "sandbox_records.hpp"

namespace sandfork::python {
namespace {

/// From keyword arguments, where `EnvironmentOptions` are from an environment.
struct NewEnvironment : EnvironmentOptions {};
BOOST_DESCRIBE_STRUCT(NewEnvironment, (),
                      (provider, project, image, pull_policy, env, prepare, prepare_network,
                       prepare_secrets, network, secrets, trust_host_ca, limits, host_env))

Environment make_environment(const NewEnvironment& options) { return environment(options); }

Environment with_steps(const Environment& of, std::vector<PrepareStep> steps) {
  EnvironmentOptions options = of.options();
  options.prepare = std::move(steps);
  return environment(std::move(options));
}

Env capabilities_of(const Provider& provider) {
  Env modes;
  for (const auto& [capability, mode] : provider.capabilities()) {
    if (mode != CapabilityMode::none) modes.emplace(to_string(capability), to_string(mode));
  }
  return modes;
}

void bind_store(Binder& module) {
  module.add("list_snapshots", &Provider::list_snapshots, "self");
  module.add("find_snapshot", &Provider::find_snapshot, "self", "snapshot");
  module.add("delete_snapshot", &Provider::delete_snapshot, "self", "snapshot");
  module.add("diff_snapshot", &Provider::diff, "self", "snapshot", "options");
  module.add("export_snapshot", &Provider::export_snapshot, "self", "snapshot", "file", "options");
  module.add("import_snapshot", &Provider::import_snapshot, "self", "file", "options");
  module.add("pull_image", &Provider::pull_image, "self", "reference", "options");
  module.add("push_image", &Provider::push_image, "self", "image", "reference", "options",
             "with_env");
  module.add("build_image", &Provider::build_image, "self", "context", "name", "options");
  module.add("tag_image", &Provider::tag_image, "self", "image", "name");
  module.add("import_image", &Provider::import_image, "self", "archive", "name", "options");
  module.add("list_images", &Provider::list_images, "self");
  module.add("delete_image", &Provider::delete_image, "self", "image");
  module.add("disk_usage", &Provider::disk_usage, "self", "options");
  module.add("check", &Provider::check, "self", "options");
  module.add("collect_garbage", &Provider::collect_garbage, "self", "options");
}

Environment environment_of(const std::filesystem::path& project, const ProviderOptions& options) {
  return environment(
      read_project(project, [&](const std::string& name) { return make_provider(name, options); }));
}

Provider provider_of(const Environment& of) { return of.options().provider; }

/// The template has the environment's network and variables, but not its secrets, certificates and
/// limits.
Sandbox copy_of_template(const Environment& of, CreateOptions options) {
  if (!options.secrets) options.secrets = of.options().secrets;
  options.trust_host_ca = of.options().trust_host_ca;
  options.limits = environments::with_defaults(options.limits, of.options().limits);
  options.provider = of.options().provider;
  add_default_env(options, of.options().env, of.options().host_env);
  options.from = of.prepare({options.stop, options.on_progress});
  return create_sandbox(options);
}

void bind_environments(Binder& module) {
  module.add("make_environment", &make_environment, "options");
  module.add_quick("environment_with_steps", &with_steps, "self", "prepare");
  module.add("read_project", &environment_of, "project", "options");
  module.add_quick("environment_provider", &provider_of, "self");
  module.add("environment_prepare", &Environment::prepare, "self", "options");
  module.add("environment_create", &copy_of_template, "self", "options");
  module.add("session_open", &Environment::open, "self", "session", "options");
  module.add("session_find", &Environment::find, "self", "session");
  module.add("session_destroy", &Environment::destroy, "self", "session");
}

}  // namespace

void bind_providers(Binder& module) {
  module.add_quick("make_provider", &make_provider, "name", "options");
  module.add_quick("provider_name", &Provider::name, "self");
  module.add("capabilities", &capabilities_of, "self");
  module.add("diagnose", &Provider::diagnose, "self");
  module.add("connect", &Provider::connect, "self", "sandbox");
  module.add("list_sandboxes", &Provider::list, "self", "labels");
  module.add("destroy_sandbox", &Provider::destroy, "self", "sandbox");
  bind_store(module);
  bind_environments(module);
}

}  // namespace sandfork::python
