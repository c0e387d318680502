// The commands `network` and `port`, and the text that describes a sandbox's network.
#include <algorithm>
#include <span>

#include "api/values/network_values.hpp"
#include "api/values/validate.hpp"
#include "apps/cli/commands.hpp"
#include "apps/cli/create_options.hpp"
#include "apps/cli/json.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/values.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::cli {
namespace {

/// Describes a refusal. The text starts with an entry that `--allow` accepts.
std::string describe(const Refusal& refusal) {
  std::string text = refusal.host;
  if (refusal.port != 0) text = host_in_url(text) + ":" + std::to_string(refusal.port);
  text += " (" + refusal.protocol;
  if (refusal.count > 1) text += ", " + std::to_string(refusal.count) + " times";
  return text + "): " + refusal.reason;
}

std::string describe(const ExposedPort& port) {
  return std::to_string(port.port) + " at " + port.url + (port.any_user ? ", for any user" : "") +
         (port.fault.empty() ? "" : " (" + port.fault + ")");
}

/// Adds the old entries that `next` lacks to `next` if `keep` is set, and otherwise to `dropped`.
void carry_over(const std::vector<std::string>& old, std::vector<std::string>& next, bool keep,
                std::vector<std::string>& dropped) {
  std::vector<std::string> missing;
  std::ranges::copy_if(old, std::back_inserter(missing), [&](const std::string& entry) {
    return std::ranges::count(next, entry) == 0;
  });
  std::vector<std::string>& to = keep ? next : dropped;
  to.insert(to.begin(), missing.begin(), missing.end());
}

void change_policy(const Sandbox& sandbox, NetworkPolicy policy, const Arguments& arguments) {
  if (policy.only_adds_denies()) {
    sandbox.network().set_policy(policy);
    return;
  }
  const NetworkPolicy old = sandbox.info().network;
  const bool adds = arguments.has("--add");
  if (adds && !arguments.has("--network")) policy.mode = old.mode;
  std::vector<std::string> allowed;
  std::vector<std::string> denied;
  carry_over(old.allow, policy.allow, adds, allowed);
  carry_over(old.deny, policy.deny, adds, denied);
  sandbox.network().set_policy(policy);
  if (!allowed.empty()) print_notice("no longer on the allow list: " + join(allowed, ", "));
  if (!denied.empty()) print_notice("no longer on the deny list: " + join(denied, ", "));
}

int network(const Arguments& arguments) {
  const auto policy = policy_from(arguments);
  std::vector<HostPort> added;
  for (const std::string& text : arguments.all("--host-port"))
    added.push_back(parse_host_port(text));
  validate_host_ports(added);
  std::vector<std::uint16_t> removed;
  for (const std::string& text : arguments.all("--remove-host-port"))
    removed.push_back(parse_port("--remove-host-port", text));

  const Sandbox sandbox = connect(arguments.get("ID"));
  if (policy) change_policy(sandbox, *policy, arguments);
  for (const std::uint16_t inside : removed) {
    if (std::ranges::count(sandbox.info().host_ports, inside, &HostPort::inside) == 0)
      print_notice("no host port has the number " + std::to_string(inside) + " inside the sandbox");
    sandbox.network().remove_host_port(inside);
  }
  for (const HostPort& port : added) sandbox.network().add_host_port(port);
  if (arguments.has("--json")) {
    print_json(sandbox.info(), sandbox.network().status());
  } else if (!policy && added.empty() && removed.empty()) {
    Table table;
    add_network(table, sandbox.info(), sandbox.network().status());
    print(align(table));
  }
  return 0;
}

int port(const Arguments& arguments) {
  const std::uint16_t number = parse_port("PORT", arguments.get("PORT"));
  ExposeOptions options{.any_user = arguments.has("--any-user"),
                        .until_stop = arguments.has("--until-stop")};
  if (const auto text = arguments.find("--listen")) options.listen = parse_port("--listen", *text);
  if (arguments.has("--close")) {
    if (options.listen || options.any_user || options.until_stop || arguments.has("--json"))
      fail_input("--close goes with no other option");
    connect(arguments.get("ID")).ports().close(number);
    return 0;
  }
  const ExposedPort exposed = connect(arguments.get("ID")).ports().expose(number, options);
  arguments.has("--json") ? print_json(exposed) : print(exposed.url + "\n");
  if (!arguments.has("--json") && !exposed.headers.empty())
    print_notice("each request needs the headers that --json shows");
  return 0;
}

}  // namespace

void add_network(Table& table, const SandboxInfo& info, const NetworkStatus& status) {
  const NetworkPolicy& policy = info.network;
  const bool is_list = policy.mode == NetworkMode::deny_all && !policy.allow.empty();
  table.push_back({"network", std::string(to_string(policy.mode)) +
                                  (is_list ? ", except for what is allowed" : "")});
  if (!status.fault.empty()) table.push_back({"fault", status.fault});
  for (const std::string& entry : policy.allow) table.push_back({"allow", entry});
  for (const std::string& entry : policy.deny) table.push_back({"deny", entry});
  for (const HostPort& port : info.host_ports) table.push_back({"host port", to_string(port)});
  for (const Secret& secret : info.secrets) table.push_back({"secret", to_string(secret)});
  for (const ExposedPort& port : status.exposed) table.push_back({"port", describe(port)});
  for (const Refusal& refusal : status.refused) table.push_back({"refused", describe(refusal)});
}

void print_refusals(const NetworkStatus& status) {
  constexpr std::size_t kMost = 10;
  if (!status.fault.empty()) print_notice(status.fault);
  for (const Refusal& refusal :
       std::span(status.refused).last(std::min(status.refused.size(), kMost)))
    print_notice(printable("refused " + describe(refusal)));
}

CommandSpecs network_commands() {
  Parameters parameters = policy_parameters();
  parameters.insert(
      parameters.end(),
      {{"--add", "", "Add to the policy, as --deny alone does, instead of replacing it"},
       {"--host-port", "PORT[:INSIDE]", "Let the sandbox reach this port of the host's localhost",
        Parameter::Count::any},
       {"--remove-host-port", "INSIDE", "Remove the host port that has this number in the sandbox",
        Parameter::Count::any},
       json_flag(),
       sandbox_argument()});
  return {
      {"network", "Change a sandbox's network policy or host ports, or show what was refused",
       parameters, network},
      {"port",
       "Print a URL for a server in a sandbox",
       {sandbox_argument(),
        positional("PORT", "The port that the server listens on"),
        {"--listen", "PORT", "The port to open on the host's localhost (default: a free one)"},
        {"--any-user", "",
         "Let every user of this machine connect, or everyone if the provider's URLs are public"},
        {"--until-stop", "", "Close the port when the sandbox stops"},
        {"--close", "", "Close the port, and reset its connections"},
        json_flag()},
       port},
  };
}

}  // namespace sandfork::cli
