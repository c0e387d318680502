#include "api/records/conversions.hpp"

#include "api/values/network_values.hpp"
#include "api/values/validate_network.hpp"
#include "api/values/variables.hpp"

namespace sandfork::records {

Settings overridden(Settings settings, const CreateOptions& options) {
  if (options.cwd) settings.cwd = *options.cwd;
  if (!options.user.empty()) settings.user = options.user;
  if (options.network) settings.network = *options.network;
  if (options.rename_assist) settings.rename_assist = *options.rename_assist;
  const auto lay_over = [&](auto limit) {
    if (options.limits.*limit) settings.limits.*limit = options.limits.*limit;
  };
  std::apply(
      [&](auto... limit) { (lay_over(limit), ...); },
      std::tuple(&Limits::cpus, &Limits::memory, &Limits::pids, &Limits::disk, &Limits::ttl));
  if (options.host_ports) {
    settings.host_ports.clear();
    for (const HostPort& port : *options.host_ports)
      settings.host_ports = with_host_port(std::move(settings.host_ports), port);
  }
  if (options.secrets) settings.secrets = *options.secrets;
  validate_secrets(settings.secrets, options.env);
  // What was inherited under that name is most likely the key.
  for (const Secret& secret : settings.secrets) {
    for (Env* env : {&settings.env, &settings.image_env, &settings.host_env})
      env->erase(secret.variable);
  }
  if (options.trust_host_ca) settings.trusts_host_ca = true;
  for (const auto& [name, value] : options.env) {
    settings.env[name] = value;
    settings.host_env.erase(name);
  }
  settings.env = with_host_values(std::move(settings.env), settings.host_env);
  settings.host_env.insert(options.host_env.begin(), options.host_env.end());
  return settings;
}

SandboxInfo to_info(const SandboxRecord& record, SandboxStatus status) {
  return {.id = record.id,
          .name = record.name,
          .status = status,
          .image = record.settings.image,
          .from = record.from,
          .cwd = record.settings.cwd,
          .user = record.settings.user,
          .env = record.settings.all_env(),
          .labels = record.labels,
          .network = record.settings.network,
          .host_ports = record.settings.host_ports,
          .secrets = record.settings.secrets,
          .limits = record.settings.limits,
          .durable = record.durable,
          .rename_assist = record.settings.rename_assist,
          .detached = !record.owner,
          .idle = record.idle,
          .created = record.created,
          .image_env = record.settings.all_image_env(),
          .host_env = record.settings.host_env};
}

Snapshot to_snapshot(const SnapshotRecord& record) {
  return {record.id, record.name, record.source, record.settings.image, record.created};
}

}  // namespace sandfork::records
