#include "apps/cli/network_report.hpp"

#include <algorithm>
#include <span>

#include "base/text/strings.hpp"

namespace sandfork::cli {
namespace {

/// It starts with what `--allow` takes.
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

}  // namespace

void add_network(Table& table, const SandboxInfo& info, const NetworkStatus& status) {
  const NetworkPolicy& policy = info.network;
  const bool is_list = policy.mode == NetworkMode::deny_all && !policy.allow.empty();
  table.push_back({"network", std::string(to_string(policy.mode)) +
                                  (is_list ? ", but for what is allowed" : "")});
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

}  // namespace sandfork::cli
