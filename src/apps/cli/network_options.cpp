#include "apps/cli/network_options.hpp"

#include "apps/cli/values.hpp"

namespace sandfork::cli {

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
