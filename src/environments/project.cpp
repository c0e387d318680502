#include "environments/project.hpp"

#include "api/values/destination.hpp"
#include "api/values/network_values.hpp"
#include "api/values/validate.hpp"
#include "api/values/variables.hpp"
#include "base/text/quantities.hpp"

namespace sandfork {
namespace {

using environments::Setting;

template <class Enum>
Enum choose(const Setting& setting, const std::vector<Enum>& values) {
  std::vector<std::string> names;
  names.reserve(values.size());
  for (const Enum value : values) names.emplace_back(to_string(value));
  return values[setting.choice(names)];
}

std::vector<std::string> read_entries(const Setting& list) {
  std::vector<std::string> entries;
  for (const Setting& item : list.list()) {
    entries.push_back(item.text());
    item.checking([&] { NetworkRule::parse(entries.back()); });
  }
  return entries;
}

/// As on the command line, `allow` with no mode is an allow list, and `deny` alone only adds.
std::optional<NetworkPolicy> read_policy(const Setting& mode, const Setting& allow,
                                         const Setting& deny) {
  if (!mode && !allow && read_entries(deny).empty()) return std::nullopt;
  using enum NetworkMode;
  const NetworkMode implied = allow ? deny_all : unspecified;
  return NetworkPolicy{mode ? choose<NetworkMode>(mode, {allow_all, deny_all}) : implied,
                       read_entries(allow), read_entries(deny)};
}

std::vector<Secret> read_secrets(const Setting& list, const Env& env) {
  std::vector<Secret> secrets;
  for (const Setting& item : list.list()) {
    item.checking([&, text = item.text()] {
      secrets.push_back(parse_secret(text));
      validate_secrets(secrets, env);
    });
  }
  return secrets;
}

/// Reads `env`. An unset `${VAR}` becomes an error only once a sandbox needs it.
void read_env(const Setting& table, EnvironmentOptions& options) {
  for (const std::string& name : table.keys()) {
    const std::string text = table[name].text();
    options.env.erase(name);
    options.host_env.erase(name);
    table[name].checking([&] {
      if (!variables_in(text).empty()) options.host_env[name] = text;
      const auto value = try_expand_variables(text);
      validate_stored_env({{name, value.value_or(text)}});
      if (value) options.env[name] = *value;
    });
  }
}

std::vector<PrepareStep> read_steps(const Setting& list) {
  std::vector<PrepareStep> steps;
  for (const Setting& item : list.list()) {
    if (item.text().empty()) item.refuse("a command is empty");
    item.checking([&] { validate_command(item.text()); });
    steps.emplace_back(item.text());
  }
  return steps;
}

std::vector<std::string> all_keys() {
  return {"provider",        "image", "pull_policy", "env",     "prepare",
          "network",         "allow", "deny",        "secrets", "prepare_allow",
          "prepare_secrets", "cpus",  "memory",      "disk",    "pids"};
}

void read_limits(const Setting& table, Limits& limits) {
  const auto read = [&](const char* key, const std::function<void(const Setting&)>& set) {
    if (!table[key]) return;
    set(table[key]);
    table[key].checking([&] { validated({.limits = limits}); });
  };
  const auto size_in = [](const Setting& size) {
    if (!size.is_text()) size.refuse(R"(it must be a size in quotes, such as "512M" or "4G")");
    return size.checking([&] { return parse_size("it", size.text()); });
  };
  read("cpus", [&](const Setting& value) { limits.cpus = value.number(0.01, 4096); });
  read("memory", [&](const Setting& value) { limits.memory = size_in(value); });
  read("disk", [&](const Setting& value) { limits.disk = size_in(value); });
  read("pids", [&](const Setting& value) {
    limits.pids = static_cast<std::uint32_t>(value.integer(1, INT32_MAX));
  });
}

}  // namespace

void environments::override_environment(EnvironmentOptions& options, const Setting& table,
                                        const ProviderNamed& provider_named) {
  table.allow_only(all_keys());
  read_env(table["env"], options);
  read_limits(table, options.limits);
  if (table["prepare"]) options.prepare = read_steps(table["prepare"]);
  if (const Setting name = table["provider"])
    name.checking([&, text = name.text()] { options.provider = provider_named(text); });
  if (const Setting image = table["image"]) {
    options.image = image.text();
    image.checking([&] { validate_reference("image", image.text()); });
  }
  if (const Setting policy = table["pull_policy"]) {
    using enum PullPolicy;
    options.pull_policy = choose<PullPolicy>(policy, {if_not_present, always, never});
  }
  options.network =
      layered(options.network, read_policy(table["network"], table["allow"], table["deny"]));
  if (table["secrets"]) options.secrets = read_secrets(table["secrets"], options.env);
  if (const Setting allow = table["prepare_allow"])
    options.prepare_network = NetworkPolicy{.allow = read_entries(allow)};
  if (table["prepare_secrets"])
    options.prepare_secrets = read_secrets(table["prepare_secrets"], options.env);
}

EnvironmentOptions read_project(const std::filesystem::path& project,
                                const ProviderNamed& provider_named) {
  const Setting file = Setting::read((project / "sandfork.toml").lexically_normal());
  for (const std::string& key : all_keys()) {
    if (file[key]) file[key].refuse("it belongs below a line [environment]");
  }
  file.allow_only({"environment"});
  EnvironmentOptions options{.project = project};
  environments::override_environment(options, file["environment"], provider_named);
  if (!file["environment"]["provider"]) options.provider = provider_named("local");
  return options;
}

}  // namespace sandfork
