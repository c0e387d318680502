// Converts between the records and the API's structs, by the field lists in records.hpp.
#include <algorithm>
#include <type_traits>
#include <utility>

#include "api/records/records.hpp"
#include "api/values/network_values.hpp"
#include "api/values/validate.hpp"
#include "api/values/variables.hpp"
#include "base/net/certificates.hpp"
#include "base/text/strings.hpp"

namespace sandfork::records {
namespace {

/// Copies each field of `record` for which `target` has a member of the same name.
template <class Record, class Target>
void copy_fields(const Record& record, Target& target) {
  const auto copy = [&](const auto& field) {
    if constexpr (std::is_invocable_v<decltype(field.member), Target&>)
      field.member(target) = field.member(record);
  };
  with_fields(record, [&](const auto&... field) { (copy(field), ...); });
}

/// Overrides each `OPTION` of `record` that was given. Variables and limits merge one by one.
template <class Record, class Options>
void apply_options(Record& record, const Options& options) {
  const auto apply = [&](const auto& field) {
    if constexpr (decltype(field.is_option)::value) {
      auto& stored = field.member(record);
      const auto& given = field.member(options);
      using Given = std::remove_cvref_t<decltype(given)>;
      if constexpr (std::is_same_v<Given, Limits>) {
        apply_options(stored, given);
      } else if constexpr (std::is_same_v<Given, Env>) {
        for (const auto& [name, value] : given) stored[name] = value;
      } else if constexpr (requires { given.has_value(); }) {
        if (given) stored = *given;  // NOLINT(bugprone-optional-value-conversion)
      } else if (given != Given{}) {
        stored = given;
      }
    }
  };
  with_fields(record, [&](const auto&... field) { (apply(field), ...); });
}

}  // namespace

SandboxRecord new_sandbox_record(std::string id, std::string from, Settings inherited,
                                 const CreateOptions& options) {
  SandboxRecord record{.id = std::move(id),
                       .created = std::chrono::system_clock::now(),
                       .from = std::move(from),
                       .settings = std::move(inherited)};
  Settings& settings = record.settings;
  apply_options(record, options);
  apply_options(settings, options);
  if (options.trust_host_ca) settings.trusts_host_ca = true;
  for (const HostPort& port : std::exchange(settings.host_ports, {}))
    settings.host_ports = with_host_port(std::move(settings.host_ports), port);
  validate_secrets(settings.secrets, options.env);
  // An inherited variable with the name of a secret most likely holds the real key.
  for (const Secret& secret : settings.secrets) {
    for (Env* env : {&settings.env, &settings.image_env, &settings.host_env})
      env->erase(secret.variable);
  }
  for (const auto& [name, value] : options.env) settings.host_env.erase(name);
  settings.env = with_host_values(std::move(settings.env), settings.host_env);
  settings.host_env.insert(options.host_env.begin(), options.host_env.end());
  return record;
}

CreateOptions to_options(const Settings& settings) {
  CreateOptions options;
  copy_fields(settings, options);
  return options;
}

SandboxInfo to_info(const SandboxRecord& record, SandboxStatus status) {
  SandboxInfo info{.status = status, .detached = !record.owner};
  copy_fields(record, info);
  copy_fields(record.settings, info);
  info.env = record.settings.all_env();
  info.image_env = record.settings.all_image_env();
  return info;
}

Snapshot to_snapshot(const SnapshotRecord& record) {
  return {record.id, record.name, record.source, record.settings.image, record.created};
}

Image to_image(const ImageRecord& record) {
  Image image;
  copy_fields(record, image);
  return image;
}

Env Settings::all_image_env() const {
  Env all = image_env;
  if (!trusts_host_ca) return all;
  for (const char* name : kCertificateVariables) all[name] = kCertificateBundles[0];
  return all;
}

Env Settings::all_env() const {
  if (!trusts_host_ca) return env;
  Env all = all_image_env();
  for (const std::string& name : given_variables(env, image_env)) all[name] = env.at(name);
  return all;
}

std::string withhold_variables(Settings& settings, bool with_env) {
  std::vector<std::string> from_host;
  for (const auto& [name, text] : std::exchange(settings.host_env, {})) from_host.push_back(name);
  const std::vector<std::string> given =
      with_env ? std::vector<std::string>() : given_variables(settings.env, settings.image_env);
  if (!with_env) settings.env = settings.image_env;
  for (const auto* names : {&std::as_const(from_host), &given}) {
    for (const std::string& name : *names) settings.host_env[name] = "";
  }
  std::vector<std::string> notices;
  if (!given.empty()) notices.push_back(notice_of_left_out(given));
  if (!from_host.empty())
    notices.push_back("these variables came from the host's, and are always left out: " +
                      printable(join(from_host, ", ")));
  return join(notices, "; ");
}

std::optional<PortRecord> find_port(const SandboxRecord& record, std::uint16_t port) {
  const auto found = std::ranges::find(record.exposed, port, &PortRecord::port);
  return found == record.exposed.end() ? std::nullopt : std::optional(*found);
}

void forget_port(SandboxRecord& record, std::uint16_t port) {
  std::erase_if(record.exposed, [&](const PortRecord& each) { return each.port == port; });
}

}  // namespace sandfork::records
