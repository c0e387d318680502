#include "apps/cli/commands.hpp"
#include "apps/cli/network_options.hpp"

namespace sandfork::cli {

CommandSpecs bench_commands() {
  using enum Parameter::Count;
  return {
      {.name = "bench",
       .help = "Time a procedure on one provider or several, and rank them",
       .parameters = {positional("PROCEDURE",
                                 "Such as snapshot-restore. Without one, all are listed", optional),
                      {"--provider", "PROVIDER", "What to measure (default: local)", any},
                      {"--variant", "VARIANT", "Only this one of the procedure's variants", any},
                      {"--image", "REF", "The image (default: default)"},
                      {"--network", "POLICY", "The sandboxes' network (default: deny-all)"},
                      {"--trials", "N", "How many successes are wanted (default: the procedure's)"},
                      {"--parallel", "N", "How many trials at once (default: the procedure's)"},
                      {"--out", "FILE", "Also write the JSON, which has every trial, to this file"},
                      trust_host_ca_flag(),
                      json_flag()},
       .is_heavy = true}};
}

}  // namespace sandfork::cli
