// The commands that manage sandboxes: `create`, `ls`, `inspect`, `fork`, `stop`, `start`, `pause`,
// `resume`, `rollback` and `rm`.
#include <algorithm>
#include <array>
#include <csignal>

#include <fmt/core.h>

#include "api/home.hpp"
#include "api/values/variables.hpp"
#include "apps/cli/commands.hpp"
#include "apps/cli/create_options.hpp"
#include "apps/cli/env_options.hpp"
#include "apps/cli/json.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/signals.hpp"
#include "apps/cli/values.hpp"
#include "base/errors.hpp"
#include "base/log.hpp"
#include "environments/sessions.hpp"

namespace sandfork::cli {
namespace {

constexpr std::size_t kMaxForks = 1000;

/// Destroys the sandboxes if their ids cannot be printed, because they would only leak.
void print_ids_or_destroy(std::span<const Sandbox> sandboxes) {
  ScopeGuard undo([&] {
    for (const Sandbox& sandbox : sandboxes) sandbox.destroy();
  });
  std::signal(SIGPIPE, SIG_IGN);
  std::string ids;
  for (const Sandbox& sandbox : sandboxes) ids += sandbox.id() + "\n";
  print(ids);
  undo.dismiss();
}

int create_sandbox(const Arguments& arguments) {
  print_ids_or_destroy(std::array{create_from(arguments, /*detached=*/true)});
  return 0;
}

int fork(const Arguments& arguments) {
  const std::size_t count = parse_count("-n", arguments.find("--count").value_or("1"), kMaxForks);
  const Sandbox source = connect(arguments.get("ID"));
  const Interruption interruption;
  ProgressLine progress;
  const auto forks = source.fork({.count = count,
                                  .detached = true,
                                  .stop = interruption.token(),
                                  .on_progress = progress.callback()});
  progress.clear();
  print_ids_or_destroy(forks);
  return 0;
}

/// The handler of a command that only calls one method of a sandbox.
template <auto method>
int call_on_sandbox(const Arguments& arguments) {
  (connect(arguments.get("ID")).*method)();
  return 0;
}

int start(const Arguments& arguments) {
  const Sandbox sandbox = connect(arguments.get("ID"));
  sandbox.start();
  if (const std::string damage = sandbox.info().damage; !damage.empty()) print_notice(damage);
  return 0;
}

int rollback(const Arguments& arguments) {
  connect(arguments.get("ID")).rollback(arguments.get("SNAPSHOT"));
  return 0;
}

int remove_sandboxes(const Arguments& arguments) {
  return remove_each("sandbox", arguments.all("ID"), [](const std::string& id) {
    try {
      const std::string resolved = resolve_sandbox(id);
      return provider_of(resolved).destroy(resolved);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::not_found) throw;
      print_notice(error.what());
      return false;
    }
  });
}

std::string describe_sandbox_status(const SandboxInfo& info) {
  return std::string(to_string(info.status)) + (info.damage.empty() ? "" : ", possibly damaged");
}

ListedSandbox describe_sandbox(const Provider& provider, SandboxInfo info) {
  std::string project = environments::project_folder_of(provider, info);
  return {provider.name(), std::move(info), std::move(project)};
}

int list_sandboxes(const Arguments& arguments) {
  const Labels labels = parse_pairs("--label", arguments.all("--label"));
  std::vector<ListedSandbox> sandboxes;
  const int status = for_each_provider_in_use([&](const Provider& provider) {
    for (SandboxInfo& info : provider.list(labels))
      sandboxes.push_back(describe_sandbox(provider, std::move(info)));
  });
  if (arguments.has("--json")) {
    print_json(sandboxes);
    return status;
  }
  Table table{{"ID", "NAME", "STATUS", "IMAGE", "CREATED"}};
  const bool has_projects = std::ranges::any_of(
      sandboxes, [](const ListedSandbox& each) { return !each.project.empty(); });
  if (has_projects) table.back().emplace_back("PROJECT");
  for (const auto& [provider, info, project] : sandboxes) {
    table.push_back({info.id, or_dash(info.name), describe_sandbox_status(info),
                     or_dash(info.image), format_time(info.created)});
    if (has_projects) table.back().push_back(or_dash(project));
  }
  print(align(table));
  return status;
}

void add_usage(Table& table, const Limits& limits, const Usage& usage) {
  const auto row = [&](const std::string& name, std::string text, const std::string& limit) {
    if (!limit.empty()) text += ", limit " + limit;
    if (const auto how = usage.enforcement.find(name);
        !limit.empty() && how != usage.enforcement.end()) {
      text += " (" + how->second + ")";
    }
    table.push_back({name, text});
  };
  row("cpus", fmt::format("{:.2f}s used", std::chrono::duration<double>(usage.cpu_time).count()),
      limits.cpus ? fmt::format("{}", *limits.cpus) : "");
  row("memory", format_size(usage.memory), limits.memory ? format_size(*limits.memory) : "");
  if (usage.memory_kills > 0)
    table.push_back({"killed for memory", std::to_string(usage.memory_kills)});
  row("pids", std::to_string(usage.pids), limits.pids ? std::to_string(*limits.pids) : "");
  row("disk", format_size(usage.disk), limits.disk ? format_size(*limits.disk) : "");
}

/// Returns nothing if usage cannot be measured, so that a damaged sandbox can still be described.
std::optional<Usage> try_usage(const Sandbox& sandbox) {
  try {
    return sandbox.usage();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported)
      print_notice(std::string("cannot measure the usage: ") + error.what());
    return std::nullopt;
  }
}

/// Removes the variables that the user gave, which may be secrets, and returns their names.
std::vector<std::string> leave_out_given_variables(SandboxInfo& info) {
  std::vector<std::string> names = given_variables(info.env, info.image_env);
  for (const std::string& name : names) info.env.erase(name);
  if (!names.empty()) print_notice(notice_of_left_out(names));
  return names;
}

int inspect(const Arguments& arguments) {
  const Sandbox sandbox = connect(arguments.get("ID"));
  const std::optional<Usage> usage = try_usage(sandbox);
  const NetworkStatus network = sandbox.network().status();
  ListedSandbox described = describe_sandbox(sandbox.provider(), sandbox.info());
  SandboxInfo& info = described.info;
  const std::vector<std::string> left_out =
      arguments.has("--with-env") ? std::vector<std::string>() : leave_out_given_variables(info);
  if (arguments.has("--json")) {
    print_json(described, left_out, sandbox.capabilities(), usage, network);
    return 0;
  }
  Table table{{"id", info.id},
              {"name", or_dash(info.name)},
              {"provider", sandbox.provider().name()},
              {"status", describe_sandbox_status(info)},
              {"image", info.image},
              {"from", or_dash(info.from)},
              {"cwd", info.cwd},
              {"user", info.user},
              {"durable", info.durable ? "yes" : "no"},
              {"rename assist", info.rename_assist ? "on" : "off"},
              {"detached", info.detached ? "yes" : "no"},
              {"created", format_time(info.created)},
              {"log", log_path(resolve_home({}))}};
  if (!described.project.empty()) table.push_back({"project", described.project});
  if (info.limits.ttl) table.push_back({"expires", format_time(info.created + *info.limits.ttl)});
  if (info.idle)
    table.push_back({"stops when idle for",
                     fmt::format("{}s", std::chrono::duration<double>(*info.idle).count())});
  if (!info.damage.empty()) table.push_back({"damage", info.damage});
  if (usage) add_usage(table, info.limits, *usage);
  add_network(table, info, network);
  for (const auto& [kind, pairs] : {std::pair{"env", &info.env}, {"label", &info.labels}}) {
    for (const auto& [key, value] : *pairs) {
      table.push_back({kind, std::string(key).append("=").append(value)});
    }
  }
  print(align(table));
  return 0;
}

}  // namespace

CommandSpecs sandbox_commands() {
  using enum Parameter::Count;
  return {
      {"create", "Create a sandbox and print its id", create_parameters(), create_sandbox},
      {"ls",
       "List sandboxes",
       {{"--label", "K=V", "List only sandboxes with this label", Parameter::Count::any},
        json_flag()},
       list_sandboxes,
       CommandSpec::Kind::plain,
       any_remote_provider_in_use},
      {"inspect",
       "Describe a sandbox, its limits, its usage and its network",
       {sandbox_argument(), with_env_flag(), json_flag()},
       inspect},
      {"fork",
       "Copy a sandbox as it is now, and print the ids of the copies",
       {sandbox_argument(),
        {"--count", "COUNT", "How many copies (default: 1)", optional, "-n"},
        trust_host_ca_flag()},
       fork},
      {"stop",
       "End a sandbox's processes and keep its files",
       {sandbox_argument()},
       call_on_sandbox<&Sandbox::stop>},
      {"start", "Start a stopped sandbox", {sandbox_argument()}, start},
      {"pause",
       "Freeze a sandbox's processes",
       {sandbox_argument()},
       call_on_sandbox<&Sandbox::pause>},
      {"resume",
       "Resume a paused sandbox",
       {sandbox_argument()},
       call_on_sandbox<&Sandbox::resume>},
      {"rollback",
       "Kill a sandbox's processes, and restore its files from a snapshot",
       {sandbox_argument(), positional("SNAPSHOT", "The snapshot's id or name")},
       rollback},
      {"rm",
       "Destroy sandboxes",
       {positional("ID", "The sandboxes' ids or names", at_least_one)},
       remove_sandboxes},
  };
}

}  // namespace sandfork::cli
