#include <sandfork/providers.hpp>

#include "apps/cli/heavy/handlers.hpp"
#include "apps/cli/providers.hpp"
#include "evals/ray/node.hpp"

int main(int argc, char** argv) {
  using namespace sandfork::cli;
  if (argc == 2 && argv[1] == sandfork::ray::kNodeMode) return sandfork::ray::run_node();
  make_other_providers_with([](const std::string& name) { return sandfork::make_provider(name); });
  Handlers all;
  for (const auto group : {agent_handlers, bench_handlers, eval_handlers, provider_handlers,
                           runs_handlers, serve_handlers})
    all.merge(group());
  run_program({argv + 1, argv + argc}, all);
}
