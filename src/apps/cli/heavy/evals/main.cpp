// The `main` of `sandfork-heavy` when SANDFORK_ALL_COMMANDS is off. It runs agents and evals on the
// local provider, and links nothing else.
#include "apps/cli/heavy/evals/commands.hpp"
#include "base/text/strings.hpp"

int main(int argc, char** argv) {
  using namespace sandfork;
  cli::heavy_parts() = cli::HeavyParts{
      cli::eval_commands([](const cli::Arguments&) -> std::unique_ptr<evals::RemoteExecutor> {
        cli::fail_not_built("--ray");
      }),
      [](const std::string& name) -> Provider {
        cli::fail_not_built("the provider " + quote(name));
      }};
  cli::run_program({argv + 1, argv + argc});
}
