#include "cli/create_options.hpp"

#include "cli/output.hpp"
#include "cli/providers.hpp"
#include "cli/values.hpp"

namespace sandfork::cli {

Parameters context_parameters() {
  return {{"--env", "K=V", "Set an environment variable", Parameter::Count::any, "-e"},
          {"--cwd", "DIR", "The working directory", Parameter::Count::optional, "-w"},
          {"--user", "USER[:GROUP]", "Who runs commands, by name or number",
           Parameter::Count::optional, "-u"}};
}

Parameters create_parameters() {
  Parameters parameters{{"--image", "REF", "The image to start from (default: default)"},
                        {"--from", "SNAPSHOT", "The snapshot to start from"},
                        {"--name", "NAME", "A name that works wherever the id does"},
                        {"--provider", "PROVIDER", "Where it runs (default: local)"},
                        {"--network", "POLICY", "deny-all: loopback only"},
                        {"--label", "K=V", "Add a label", Parameter::Count::any},
                        {"--durable", "", "Make fsync in the sandbox reach the disk"}};
  for (Parameter& parameter : context_parameters()) parameters.push_back(std::move(parameter));
  return parameters;
}

Sandbox create_from(const Arguments& arguments, bool detached) {
  ProgressLine progress;
  CreateOptions options{
      .provider = provider_named(arguments.find("--provider").value_or(kDefaultProvider)),
      .image = arguments.find("--image"),
      .from = arguments.find("--from"),
      .name = arguments.find("--name").value_or(""),
      .cwd = arguments.find("--cwd"),
      .env = parse_pairs("--env", arguments.all("--env")),
      .user = arguments.find("--user").value_or(""),
      .labels = parse_pairs("--label", arguments.all("--label")),
      .durable = arguments.has("--durable"),
      .detached = detached,
      .on_progress = progress.callback()};
  if (const auto network = arguments.find("--network")) options.network = parse_network(*network);
  return create_sandbox(options);
}

}  // namespace sandfork::cli
