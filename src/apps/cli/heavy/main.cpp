// The `main` of `sandfork-heavy`, which runs any command on any provider. Ray's tasks run it too.
#include "apps/cli/heavy/commands.hpp"
#include "evals/ray/protocol.hpp"

int main(int argc, char** argv) {
  using namespace sandfork;
  if (argc == 2 && argv[1] == ray::kNodeMode) return ray::run_node();
  cli::heavy_parts() = cli::all_heavy_parts();
  cli::run_program({argv + 1, argv + argc});
}
