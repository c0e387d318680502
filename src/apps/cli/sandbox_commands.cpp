#include <array>

#include "apps/cli/commands.hpp"
#include "apps/cli/create_options.hpp"
#include "apps/cli/network_options.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/remove_each.hpp"
#include "apps/cli/signals.hpp"
#include "apps/cli/values.hpp"
#include "base/errors.hpp"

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

int create_sandbox(const Arguments& arguments) {
  hand_over(std::array{create_from(arguments, /*detached=*/true)});
  return 0;
}

int fork(const Arguments& arguments) {
  const std::size_t count = parse_count("-n", arguments.find("--count").value_or("1"), kMaxForks);
  const Sandbox source = connect(arguments.get("ID"));
  const Interruption interruption;
  const auto forks = source.fork({.count = count, .detached = true, .stop = interruption.token()});
  hand_over(forks);
  return 0;
}

int stop(const Arguments& arguments) {
  connect(arguments.get("ID")).stop();
  return 0;
}

int start(const Arguments& arguments) {
  const Sandbox sandbox = connect(arguments.get("ID"));
  sandbox.start();
  if (const std::string damage = sandbox.info().damage; !damage.empty()) print_notice(damage);
  return 0;
}

int pause(const Arguments& arguments) {
  connect(arguments.get("ID")).pause();
  return 0;
}

int resume(const Arguments& arguments) {
  connect(arguments.get("ID")).resume();
  return 0;
}

int rollback(const Arguments& arguments) {
  connect(arguments.get("ID")).rollback(arguments.get("SNAPSHOT"));
  return 0;
}

int remove_sandboxes(const Arguments& arguments) {
  const auto destroy = [](const Provider& provider, const std::string& id) {
    try {
      return provider.destroy(resolve_sandbox(id));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::not_found) throw;
      print_notice(error.what());
      return false;
    }
  };
  const auto find_provider = [](const std::string& id) {
    std::string meant = id;
    best_effort([&] { meant = resolve_sandbox(id); });
    return provider_of(meant);
  };
  return remove_each("sandbox", arguments.all("ID"), destroy, find_provider);
}

}  // namespace

CommandSpecs sandbox_commands() {
  using enum Parameter::Count;
  return {
      {"create", "Create a sandbox and print its id", create_parameters(), create_sandbox},
      {"fork",
       "Copy a sandbox as it is now, and print the ids of the copies",
       {sandbox_argument(),
        {"--count", "COUNT", "How many (default: 1)", optional, "-n"},
        trust_host_ca_flag()},
       fork},
      {"stop", "End a sandbox's processes and keep its files", {sandbox_argument()}, stop},
      {"start", "Start a stopped sandbox", {sandbox_argument()}, start},
      {"pause", "Hold a sandbox's processes still", {sandbox_argument()}, pause},
      {"resume", "Let a paused sandbox carry on", {sandbox_argument()}, resume},
      {"rollback",
       "Kill a sandbox's processes, and put its files back to a snapshot",
       {sandbox_argument(), positional("SNAPSHOT", "The snapshot's id or name")},
       rollback},
      {"rm",
       "Destroy sandboxes",
       {positional("ID", "Their ids or names", at_least_one)},
       remove_sandboxes},
  };
}

}  // namespace sandfork::cli
