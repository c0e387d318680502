// Tests carrying a workspace over to an earlier snapshot, on each remote provider.
#include "contract/contract.hpp"
#include "evals/attempt/copy_agent_paths.hpp"

namespace sandfork::test {
namespace {

TEST_P(Contract, AWorkspaceIsCarriedOverToAnEarlierSnapshot) {
  NEEDS(snapshot);
  const Sandbox used = create();
  output_of(used, "mkdir d; echo 1 | tee d/gone > edited");
  const Snapshot base = snapshot_of(used);
  output_of(used, "rm d/gone; echo 2 > edited; chown 7:8 edited; chmod 4666 edited; touch /outside",
            {.user = "0"});
  const Sandbox sandbox = evals::create_with_paths({.provider = provider, .from = base},
                                                   snapshot_of(used).id, {used.cwd()});
  EXPECT_EQ(output_of(sandbox, "ls d; cat edited; stat -c '%u:%g %a' edited; test ! -e /outside"),
            "2\n7:8 4666\n");
}

}  // namespace
}  // namespace sandfork::test
