#include "apps/cli/json.hpp"

#include "api/description/record_json.hpp"
#include "api/home.hpp"
#include "apps/cli/output.hpp"
#include "base/log.hpp"

namespace sandfork::cli {
namespace {

using description::record_json;
using description::value_json;

Json network_json(const SandboxInfo& info) {
  return record_json(info.network)
      .with({{"host_ports", value_json(info.host_ports)}, {"secrets", value_json(info.secrets)}});
}

Json live_network_json(const SandboxInfo& info, const NetworkStatus& status) {
  return network_json(info).with(record_json(status).members());
}

Json sandbox_json(const ListedSandbox& sandbox) {
  return record_json(sandbox.info)
      .with({{"provider", sandbox.provider},
             {"project", or_null(sandbox.project)},
             {"network", network_json(sandbox.info)}});
}

Json process_json(const ProcessInfo& info) {
  const Exit exit = info.exit.value_or(Exit());
  return record_json(info).with({{"status", info.exit ? "exited" : "running"},
                                 {"exit_code", info.exit ? Json(exit.exit_code) : Json()},
                                 {"timed_out", exit.timed_out},
                                 {"out_of_memory", exit.out_of_memory},
                                 {"out_of_disk", exit.out_of_disk}});
}

Json change_json(const Change& change) { return record_json(change).with({{"id", change.path}}); }

}  // namespace

void print_json(const ListedSandbox& sandbox, const std::vector<std::string>& left_out,
                const Capabilities& capabilities, const std::optional<Usage>& usage,
                const NetworkStatus& network) {
  Env modes;
  for (const auto& [capability, mode] : capabilities)
    modes.emplace(to_string(capability), to_string(mode));
  print(sandbox_json(sandbox)
            .with({{"network", live_network_json(sandbox.info, network)},
                   {"env", sandbox.info.env},
                   {"env_left_out", left_out},
                   {"log", std::string(log_path(resolve_home({})))},
                   {"usage", value_json(usage)},
                   {"capabilities", modes}})
            .pretty());
}

void print_json(const SandboxInfo& info, const NetworkStatus& network) {
  print(live_network_json(info, network).pretty());
}

void print_json(const std::vector<ListedSandbox>& all) {
  print(array_of(all, sandbox_json).pretty());
}
void print_json(const ProcessInfo& process) { print(process_json(process).pretty()); }
void print_json(const std::vector<ProcessInfo>& all) {
  print(array_of(all, process_json).pretty());
}
void print_json(const std::vector<Change>& all) { print(array_of(all, change_json).pretty()); }
void print_json(const ExposedPort& port) { print(value_json(port).pretty()); }
void print_json(const std::vector<Snapshot>& all) { print(value_json(all).pretty()); }
void print_json(const std::vector<Image>& all) { print(value_json(all).pretty()); }
void print_json(const std::vector<Finding>& all) { print(value_json(all).pretty()); }
void print_json(const std::vector<DiskUsage>& all) { print(value_json(all).pretty()); }
void print_json(const std::vector<Diagnosis>& all) { print(value_json(all).pretty()); }

}  // namespace sandfork::cli
