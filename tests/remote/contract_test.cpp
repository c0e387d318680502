// Runs the contract tests of tests/contract on Docker and on each hosted provider.
#include "contract/contract.hpp"

#include "remote/mock_service.hpp"

namespace sandfork::test {
namespace {

#define RUN_CONTRACT_ON(name)              \
  INSTANTIATE_TEST_SUITE_P(name, Contract, \
                           testing::Values(+[] { return MockService::shared(#name).provider(); }))

INSTANTIATE_TEST_SUITE_P(docker, Contract, testing::Values(test_docker));
RUN_CONTRACT_ON(e2b);
RUN_CONTRACT_ON(daytona);
RUN_CONTRACT_ON(vercel);
RUN_CONTRACT_ON(upstash);
RUN_CONTRACT_ON(box);
RUN_CONTRACT_ON(railway);

}  // namespace
}  // namespace sandfork::test
