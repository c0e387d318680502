// Tests `sandfork serve` with E2B's own SDKs and with our provider for E2B.
#include "apps/e2b_server/served.hpp"

#include <sandfork/providers.hpp>

#include "base/text/strings.hpp"
#include "contract/contract.hpp"
#include "remote/mock_service.hpp"

namespace sandfork::test {
namespace {

INSTANTIATE_TEST_SUITE_P(served, Contract, testing::Values(+[] {
                           static const Served served;
                           return make_provider("e2b", {served.variables, served.dir / "client"});
                         }));

class ServedSdk : public testing::Test {
 protected:
  /// The client's sandbox can reach the server, and nothing else.
  Sandbox client_with(const std::string& install) const {
    const Environment with_sdk =
        environment({.provider = local(), .prepare = {install}, .trust_host_ca = true});
    Sandbox client = create_sandbox({.provider = local(),
                                     .from = with_sdk.prepare(),
                                     .env = served.variables,
                                     .network = NetworkPolicy{NetworkMode::deny_all},
                                     .host_ports = {{served.port()}}});
    client.files().upload(mocks_folder() / "../../apps/e2b_server/sdks", ".");
    return client;
  }
  Sandbox node_with(const std::string& version) const {
    return client_with("npm install --ignore-scripts --no-audit e2b@" + version);
  }
  void expect_success(const Sandbox& client, const std::string& command) const {
    const RunResult result = client.run(command, {.timeout = 5min});
    EXPECT_TRUE(result.ok()) << result.out << result.err;
    EXPECT_THAT(served.log(), HasSubstr("/process.Process/Start 200"));
    EXPECT_THAT(served.log(), Not(testing::ContainsRegex(" 500 ")));
  }

  Served served;
};

TEST_F(ServedSdk, JavaScriptOld) { expect_success(node_with("2.45.0"), "node sdk.test.mjs"); }

TEST_F(ServedSdk, JavaScriptNew) { expect_success(node_with("2.62.1"), "node sdk.test.mjs"); }

TEST_F(ServedSdk, Python) {
  expect_success(client_with("pip install --only-binary :all: e2b==2.68.0"), "python3 sdk_test.py");
}

TEST_F(ServedSdk, UpdatingASessionsNetworkOnlyNarrowsIt) {
  served.restart_with("[environment]\nallow = ['one.test']\n");
  const std::string id(trimmed(
      output_of(client_with("pip install --only-binary :all: e2b==2.68.0"), {"python3", "-c", R"(
from e2b import Sandbox
sandbox = Sandbox.create(metadata={"sandfork.session": "narrowed"})
sandbox.update_network({"deny_out": ["198.51.100.1"]})
print(sandbox.sandbox_id))"})));
  EXPECT_EQ(served.behind(Json::object({{"sandboxID", id}})).info().network,
            (NetworkPolicy{NetworkMode::deny_all, {"one.test"}, {"198.51.100.1/32"}}));
}

TEST_F(ServedSdk, TheExampleHarnessKeepsItsSession) {
  const Sandbox client = node_with("2.62.1");
  client.files().upload(mocks_folder() / "../../../examples/harness.mts", "harness.mts");
  const std::string session = served.dir.path().filename();
  output_of(client, {"node", "harness.mts", session, "echo kept >note"});
  EXPECT_EQ(output_of(client, {"node", "harness.mts", session, "cat note"}), "kept\n");
}

}  // namespace
}  // namespace sandfork::test
