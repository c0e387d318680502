#include <array>

#include "base/errors.hpp"
#include "cli/commands.hpp"
#include "cli/create_options.hpp"
#include "cli/json.hpp"
#include "cli/output.hpp"
#include "cli/providers.hpp"
#include "cli/remove_each.hpp"
#include "cli/signals.hpp"
#include "cli/values.hpp"

namespace sandfork::cli {
namespace {

constexpr std::size_t kMaxForks = 1000;

/// Sandboxes whose ids nobody gets would only leak.
void hand_over(std::span<const Sandbox> sandboxes) {
  ScopeGuard undo([&] {
    for (const Sandbox& sandbox : sandboxes) sandbox.destroy();
  });
  std::signal(SIGPIPE, SIG_IGN);
  std::string ids;
  for (const Sandbox& sandbox : sandboxes) ids += sandbox.id() + "\n";
  print(ids);
  undo.dismiss();
}

int create(const Arguments& arguments) {
  hand_over(std::array{create_from(arguments, /*detached=*/true)});
  return 0;
}

int fork(const Arguments& arguments) {
  const std::size_t count = parse_count("-n", arguments.find("--count").value_or("1"), kMaxForks);
  const Interruption interruption;
  const auto forks = connect(arguments.get("ID"))
                         .fork({.count = count, .detached = true, .stop = interruption.token()});
  hand_over(forks);
  return 0;
}

int list(const Arguments& arguments) {
  const Provider provider = provider_named();
  const auto sandboxes = provider.list(parse_pairs("--label", arguments.all("--label")));
  if (arguments.has("--json")) {
    print_json(provider.name(), sandboxes);
    return 0;
  }
  Table table{{"ID", "NAME", "STATUS", "IMAGE", "CREATED"}};
  for (const SandboxInfo& info : sandboxes) {
    table.push_back({info.id, or_dash(info.name), std::string(to_string(info.status)), info.image,
                     format_time(info.created)});
  }
  print(align(table));
  return 0;
}

int inspect(const Arguments& arguments) {
  const Sandbox sandbox = connect(arguments.get("ID"));
  if (arguments.has("--json")) {
    print_json(sandbox);
    return 0;
  }
  const SandboxInfo info = sandbox.info();
  Table table{{"id", info.id},
              {"name", or_dash(info.name)},
              {"provider", sandbox.provider().name()},
              {"status", std::string(to_string(info.status))},
              {"image", info.image},
              {"from", or_dash(info.from)},
              {"cwd", info.cwd},
              {"user", info.user},
              {"network", std::string(to_string(info.network.mode))},
              {"durable", info.durable ? "yes" : "no"},
              {"detached", info.detached ? "yes" : "no"},
              {"created", format_time(info.created)}};
  for (const auto& [kind, pairs] : {std::pair{"env", &info.env}, {"label", &info.labels}}) {
    for (const auto& [key, value] : *pairs) {
      table.push_back({kind, std::string(key).append("=").append(value)});
    }
  }
  print(align(table));
  return 0;
}

int stop(const Arguments& arguments) {
  connect(arguments.get("ID")).stop();
  return 0;
}

int start(const Arguments& arguments) {
  connect(arguments.get("ID")).start();
  return 0;
}

int remove(const Arguments& arguments) {
  return remove_each("sandbox", arguments.all("ID"), &Provider::destroy);
}

}  // namespace

CommandSpecs sandbox_commands() {
  using enum Parameter::Count;
  return {
      {"create", "Create a sandbox and print its id", create_parameters(), create},
      {"fork",
       "Copy a sandbox as it is now, and print the ids of the copies",
       {sandbox_argument(), {"--count", "COUNT", "How many (default: 1)", optional, "-n"}},
       fork},
      {"ls",
       "List sandboxes",
       {{"--label", "K=V", "Only those with this label", any}, json_flag()},
       list},
      {"inspect", "Describe a sandbox", {sandbox_argument(), json_flag()}, inspect},
      {"stop", "End a sandbox's processes and keep its files", {sandbox_argument()}, stop},
      {"start", "Start a stopped sandbox", {sandbox_argument()}, start},
      {"rm", "Destroy sandboxes", {positional("ID", "Their ids or names", at_least_one)}, remove},
  };
}

}  // namespace sandfork::cli
