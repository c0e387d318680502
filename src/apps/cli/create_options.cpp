#include "apps/cli/create_options.hpp"

#include <algorithm>

#include "api/values/network_values.hpp"
#include "apps/cli/env_options.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/values.hpp"

namespace sandfork::cli {
namespace {

Limits limits_from(const Arguments& arguments) {
  Limits limits;
  if (const auto text = arguments.find("--cpus")) limits.cpus = parse_decimal("--cpus", *text);
  if (const auto text = arguments.find("--memory")) limits.memory = parse_size("--memory", *text);
  if (const auto text = arguments.find("--pids"))
    limits.pids = static_cast<std::uint32_t>(parse_count("--pids", *text, 4'194'304));
  if (const auto text = arguments.find("--disk")) limits.disk = parse_size("--disk", *text);
  if (const auto text = arguments.find("--ttl")) limits.ttl = parse_duration("--ttl", *text);
  return limits;
}

/// Parses each use of a repeatable flag. Returns nothing if there is none, so that it is inherited.
template <class Item>
std::optional<std::vector<Item>> list_from(const std::vector<std::string>& texts,
                                           Item (*parse)(const std::string&)) {
  if (texts.empty()) return std::nullopt;
  std::vector<Item> items(texts.size());
  std::ranges::transform(texts, items.begin(), parse);
  return items;
}

}  // namespace

Parameters context_parameters() {
  Parameters parameters = env_parameters();
  parameters.push_back({"--cwd", "DIR", "The working directory", Parameter::Count::optional, "-w"});
  parameters.push_back({"--user", "USER[:GROUP]", "Who runs commands, by name or number",
                        Parameter::Count::optional, "-u"});
  return parameters;
}

Parameter pull_option() {
  return {"--pull", "WHEN", "When to ask an image's registry: if-not-present, always or never"};
}

Parameters create_parameters() {
  Parameters parameters{
      {"--image", "REF", "The image to start from (default: default)"},
      pull_option(),
      {"--from", "SNAPSHOT", "The snapshot to start from"},
      {"--name", "NAME", "A name that works wherever the id does"},
      provider_option(),
      {"--host-port", "PORT[:INSIDE]",
       "Make this port of the host's localhost one of the sandbox's", Parameter::Count::any},
      {"--secret", "VAR[:HEADER]@URL",
       "Let requests to $VAR_URL use the key in VAR, which stays on the host",
       Parameter::Count::any},
      trust_host_ca_flag(),
      {"--cpus", "N", "Limit CPU time to this many CPUs, such as 2 or 0.5"},
      {"--memory", "SIZE", "Limit memory, such as to 512M or 2G"},
      {"--pids", "N", "Limit processes and threads (default: 4096)"},
      {"--disk", "SIZE", "Limit the size of the files it adds or changes"},
      {"--ttl", "DURATION", "Destroy it after this long"},
      {"--label", "K=V", "Add a label", Parameter::Count::any},
      {"--durable", "", "Make fsync in the sandbox reach the disk"},
      {"--rename-assist", "on|off", "Let programs rename directories of the image (default: on)"}};
  const Parameters policy = policy_parameters();
  parameters.insert(std::ranges::find(parameters, "--host-port", &Parameter::name), policy.begin(),
                    policy.end());
  for (Parameter& parameter : context_parameters()) parameters.push_back(std::move(parameter));
  return parameters;
}

CreateOptions create_options_from(const Arguments& arguments) {
  CreateOptions options{
      .provider = chosen_provider(arguments, arguments.find("--from").value_or("")),
      .image = arguments.find("--image"),
      .from = arguments.find("--from"),
      .cwd = arguments.find("--cwd"),
      .env = env_from(arguments),
      .user = arguments.find("--user").value_or(""),
      .network = policy_from(arguments),
      .host_ports = list_from(arguments.all("--host-port"), parse_host_port),
      .secrets = list_from(arguments.all("--secret"), parse_secret),
      .limits = limits_from(arguments),
      .labels = parse_pairs("--label", arguments.all("--label")),
      .durable = arguments.has("--durable")};
  if (const auto policy = arguments.find("--pull"))
    options.pull_policy = parse_pull_policy(*policy);
  if (const auto assist = arguments.find("--rename-assist"))
    options.rename_assist = parse_switch("--rename-assist", *assist);
  return options;
}

Sandbox create_from(const Arguments& arguments, bool detached) {
  CreateOptions options = create_options_from(arguments);
  options.name = arguments.find("--name").value_or("");
  ProgressLine progress;
  options.detached = detached;
  options.on_progress = progress.callback();
  return create_sandbox(options);
}

Parameters policy_parameters() {
  using enum Parameter::Count;
  return {{"--network", "allow-all|deny-all", "The internet, or nothing, beside what is listed"},
          {"--allow", "HOST[:PORT]|CIDR",
           "Let it reach this, such as *.example.com; without --network, nothing else", any},
          {"--deny", "HOST[:PORT]|CIDR", "Keep it from this, whatever else is allowed", any}};
}

std::optional<NetworkPolicy> policy_from(const Arguments& arguments) {
  const auto mode = arguments.find("--network");
  if (!mode && !arguments.has("--allow") && !arguments.has("--deny")) return std::nullopt;
  return NetworkPolicy{mode ? parse_network(*mode) : NetworkMode::unspecified,
                       arguments.all("--allow"), arguments.all("--deny")};
}

Parameter trust_host_ca_flag() {
  return {"--trust-host-ca", "",
          "Make new sandboxes, and builds, trust the certificates that this machine does"};
}

}  // namespace sandfork::cli
