#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "cli/network_options.hpp"
#include "cli/network_report.hpp"
#include "cli/providers.hpp"
#include "cli/values.hpp"

namespace sandfork::cli {
namespace {

int network(const Arguments& arguments) {
  const Sandbox sandbox = connect(arguments.get("ID"));
  const auto policy = policy_from(arguments, [&] { return sandbox.info().network; });
  if (policy) sandbox.network().set_policy(*policy);
  if (arguments.has("--json")) {
    print_json(sandbox.info(), sandbox.network().status());
  } else if (!policy) {
    Table table;
    add_network(table, sandbox.info(), sandbox.network().status());
    print(align(table));
  }
  return 0;
}

int port(const Arguments& arguments) {
  const std::uint16_t number = parse_port("PORT", arguments.get("PORT"));
  const ExposedPort exposed = connect(arguments.get("ID")).ports().expose(number);
  arguments.has("--json") ? print_json(exposed) : print(exposed.url + "\n");
  return 0;
}

}  // namespace

CommandSpecs network_commands() {
  Parameters parameters = policy_parameters();
  parameters.insert(parameters.end(), {json_flag(), sandbox_argument()});
  return {
      {"network", "Replace a sandbox's network policy, or show it and what was refused", parameters,
       network},
      {"port",
       "Print a URL on this machine's loopback for a server in a sandbox",
       {sandbox_argument(), positional("PORT", "The port that it listens on"), json_flag()},
       port},
  };
}

}  // namespace sandfork::cli
