#include "apps/cli/heavy/commands.hpp"

#include <algorithm>
#include <iterator>

#include <sandfork/providers.hpp>

#include "apps/cli/heavy/evals/commands.hpp"
#include "apps/cli/values.hpp"
#include "base/errors.hpp"
#include "base/sys/process.hpp"
#include "evals/ray/ray_executor.hpp"

namespace sandfork::cli {
namespace {

std::unique_ptr<evals::RemoteExecutor> ray_executor_from(const Arguments& arguments) {
  if (arguments.has("--regrade"))
    fail_input("--regrade runs here, and fetches the snapshots that it needs; leave out --ray");
  ray::RayOptions options{arguments.get("--ray"),
                          arguments.find("--registry")
                              .value_or(environment_variable("SANDFORK_REGISTRY").value_or(""))};
  if (options.repository.empty())
    fail_input(
        "--ray needs a repository for snapshots that every node can reach: give --registry "
        "HOST/NAME, or export SANDFORK_REGISTRY");
  if (const auto count = arguments.find("--parallel"))
    options.parallel = parse_count("--parallel", *count, ray::kMostAtOnce);
  return ray::ray_executor(options);
}

}  // namespace

HeavyParts all_heavy_parts() {
  HeavyCommands all = eval_commands(ray_executor_from);
  for (const auto group : {bench_commands, providers_commands, serve_commands})
    std::ranges::move(group(), std::back_inserter(all));
  return {all, [](const std::string& name) { return make_provider(name); }};
}

}  // namespace sandfork::cli
