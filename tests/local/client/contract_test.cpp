#include "contract/contract.hpp"

namespace sandfork::test {
namespace {

// In $SANDFORK_HOME, where scripts/test keeps the default image from one run to the next.
INSTANTIATE_TEST_SUITE_P(Local, Contract, testing::Values(+[] { return local(); }));

}  // namespace
}  // namespace sandfork::test
