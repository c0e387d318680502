#include "apps/cli/json.hpp"

#include <nlohmann/json.hpp>

#include "api/home.hpp"
#include "apps/cli/output.hpp"
#include "base/log.hpp"

namespace sandfork::cli {
namespace {

using Json = nlohmann::ordered_json;

/// Escaped to ASCII, so that a sandbox's text cannot steer the terminal it is printed on.
void print_value(const Json& value) {
  print(value.dump(2, ' ', true, Json::error_handler_t::replace) + "\n");
}

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

template <class Item, class Convert>
Json array_of(const std::vector<Item>& items, const Convert& convert) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(convert(item));
  return array;
}

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json limits_json(const Limits& limits) {
  return {{"cpus", or_null(limits.cpus)},
          {"memory", or_null(limits.memory)},
          {"pids", or_null(limits.pids)},
          {"disk", or_null(limits.disk)},
          {"ttl_ms", limits.ttl ? Json(limits.ttl->count()) : Json()}};
}

Json usage_json(const Usage& usage) {
  return {{"cpu_time_ms", std::chrono::round<std::chrono::milliseconds>(usage.cpu_time).count()},
          {"memory", usage.memory},
          {"pids", usage.pids},
          {"disk", usage.disk},
          {"memory_kills", usage.memory_kills},
          {"enforcement", usage.enforcement}};
}

Json port_json(const ExposedPort& exposed) {
  return {{"port", exposed.port},
          {"url", exposed.url},
          {"headers", Env(exposed.headers.begin(), exposed.headers.end())},
          {"any_user", exposed.any_user},
          {"fault", or_null(exposed.fault)}};
}

Json network_json(const SandboxInfo& info) {
  return {{"mode", to_string(info.network.mode)},
          {"allow", info.network.allow},
          {"deny", info.network.deny},
          {"host_ports", array_of(info.host_ports,
                                  [](const HostPort& port) -> Json {
                                    return port.host == port.inside ? Json(port.host)
                                                                    : Json(to_string(port));
                                  })},
          {"secrets", array_of(info.secrets, [](const Secret& secret) -> Json {
             return {{"variable", secret.variable},
                     {"url", secret.url},
                     {"header", or_null(secret.header)}};
           })}};
}

Json refusal_json(const Refusal& refusal) {
  return {{"protocol", refusal.protocol},
          {"host", refusal.host},
          {"port", refusal.port != 0 ? Json(refusal.port) : Json()},
          {"reason", refusal.reason},
          {"count", refusal.count},
          {"last", format_time(refusal.last)}};
}

Json live_network_json(const SandboxInfo& info, const NetworkStatus& status) {
  Json value = network_json(info);
  value["exposed"] = array_of(status.exposed, port_json);
  value["refused"] = array_of(status.refused, refusal_json);
  value["fault"] = or_null(status.fault);
  return value;
}

Json sandbox_json(const ListedSandbox& sandbox) {
  const SandboxInfo& info = sandbox.info;
  return {{"id", info.id},
          {"name", or_null(info.name)},
          {"provider", sandbox.provider},
          {"project", or_null(sandbox.project)},
          {"status", to_string(info.status)},
          {"image", info.image},
          {"from", or_null(info.from)},
          {"cwd", info.cwd},
          {"user", info.user},
          {"labels", info.labels},
          {"network", network_json(info)},
          {"limits", limits_json(info.limits)},
          {"durable", info.durable},
          {"rename_assist", info.rename_assist},
          {"detached", info.detached},
          {"idle_ms", info.idle ? Json(info.idle->count()) : Json()},
          {"created", format_time(info.created)},
          {"damage", or_null(info.damage)}};
}

Json process_json(const ProcessInfo& info) {
  return {{"id", info.id},
          {"argv", info.argv},
          {"pid", info.pid},
          {"started", format_time(info.started)},
          {"status", info.exit ? "exited" : "running"},
          {"exit_code", info.exit ? Json(info.exit->exit_code) : Json()},
          {"timed_out", info.exit && info.exit->timed_out},
          {"out_of_memory", info.exit && info.exit->out_of_memory},
          {"out_of_disk", info.exit && info.exit->out_of_disk},
          {"left_children", info.left_children}};
}

}  // namespace

void print_json(const ListedSandbox& sandbox, const std::vector<std::string>& left_out,
                const Capabilities& capabilities, const std::optional<Usage>& usage,
                const NetworkStatus& network) {
  const SandboxInfo& info = sandbox.info;
  Json value = sandbox_json(sandbox);
  value["network"] = live_network_json(info, network);
  value["env"] = info.env;
  value["env_left_out"] = left_out;
  value["log"] = log_path(resolve_home({}));
  value["usage"] = usage ? usage_json(*usage) : Json();
  for (const auto& [capability, mode] : capabilities) {
    value["capabilities"][std::string(to_string(capability))] = to_string(mode);
  }
  print_value(value);
}

void print_json(const SandboxInfo& info, const NetworkStatus& network) {
  print_value(live_network_json(info, network));
}

void print_json(const ExposedPort& port) { print_value(port_json(port)); }

void print_json(const std::vector<ListedSandbox>& sandboxes) {
  print_value(array_of(sandboxes, sandbox_json));
}

void print_json(const ProcessInfo& process) { print_value(process_json(process)); }

void print_json(const std::vector<ProcessInfo>& processes) {
  print_value(array_of(processes, process_json));
}

void print_json(const std::vector<Snapshot>& snapshots) {
  print_value(array_of(snapshots, [](const Snapshot& snapshot) -> Json {
    return {{"id", snapshot.id},
            {"name", or_null(snapshot.name)},
            {"source", snapshot.source},
            {"image", snapshot.image},
            {"created", format_time(snapshot.created)},
            {"damage", or_null(snapshot.damage)}};
  }));
}

void print_json(const std::vector<Image>& images) {
  print_value(array_of(images, [](const Image& image) -> Json {
    return {{"id", image.id},
            {"name", image.name},
            {"digest", image.digest},
            {"origin", to_string(image.origin)},
            {"recipe", or_null(image.recipe)},
            {"user", image.user},
            {"env", image.env},
            {"working_dir", or_null(image.working_dir)},
            {"size", image.size},
            {"created", format_time(image.created)}};
  }));
}

void print_json(const std::vector<Change>& changes) {
  print_value(array_of(changes, [](const Change& change) -> Json {
    return {{"id", change.path},
            {"path", change.path},
            {"kind", to_string(change.kind)},
            {"type", to_string(change.type)},
            {"patch", or_null(change.patch)}};
  }));
}

void print_json(const std::vector<Finding>& findings) {
  print_value(array_of(findings, [](const Finding& finding) -> Json {
    return {{"id", finding.id}, {"message", finding.message}};
  }));
}

void print_json(const std::vector<DiskUsage>& usages) {
  print_value(array_of(usages, [](const DiskUsage& usage) -> Json {
    return {{"id", usage.kind}, {"count", usage.count}, {"bytes", usage.bytes}};
  }));
}

void print_json(const std::vector<Diagnosis>& diagnoses) {
  print_value(array_of(diagnoses, [](const Diagnosis& diagnosis) -> Json {
    return {{"id", diagnosis.id},
            {"verdict", to_string(diagnosis.verdict)},
            {"found", diagnosis.found},
            {"fix", or_null(diagnosis.fix)}};
  }));
}

}  // namespace sandfork::cli
