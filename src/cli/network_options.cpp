#include "cli/network_options.hpp"

#include "cli/values.hpp"

namespace sandfork::cli {

Parameters policy_parameters() {
  using enum Parameter::Count;
  return {{"--network", "allow-all|deny-all", "The internet, or nothing, beside what is listed"},
          {"--allow", "HOST[:PORT]|CIDR",
           "Let it reach this, such as *.example.com; without --network, nothing else", any},
          {"--deny", "HOST[:PORT]|CIDR", "Keep it from this, whatever else is allowed", any}};
}

std::optional<NetworkPolicy> policy_from(const Arguments& arguments,
                                         const std::function<NetworkPolicy()>& current) {
  const auto mode = arguments.find("--network");
  const std::vector<std::string>& deny = arguments.all("--deny");
  if (mode || arguments.has("--allow")) {
    return NetworkPolicy{mode ? parse_network(*mode) : NetworkMode::deny_all,
                         arguments.all("--allow"), deny};
  }
  if (deny.empty()) return std::nullopt;
  NetworkPolicy policy = current();
  policy.deny.insert(policy.deny.end(), deny.begin(), deny.end());
  return policy;
}

Parameter trust_host_ca_flag() {
  return {"--trust-host-ca", "",
          "Make new sandboxes, and builds, trust the certificates that this machine does"};
}

}  // namespace sandfork::cli
