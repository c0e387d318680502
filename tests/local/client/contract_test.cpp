// Runs the contract tests on the local provider.
#include "contract/contract.hpp"

namespace sandfork::test {
namespace {

// The store is $SANDFORK_HOME, where scripts/test keeps the default image between runs.
INSTANTIATE_TEST_SUITE_P(Local, Contract, testing::Values(+[] { return local(); }));

}  // namespace
}  // namespace sandfork::test
