// Tests the choice of a range of ids from /etc/subuid.
#include "local/common/isolation/user_namespace.hpp"

#include <gtest/gtest.h>

namespace sandfork::isolation {
namespace {

TEST(IdRange, TakesTheUsersFirstRangeThatIsLargeEnough) {
  constexpr std::string_view kFile =
      "# "
      "comment\nother:100000:65536\nme:200000:1000\nme:x:65536\nme:300000:65536\n1001:400000:70000";
  EXPECT_EQ(find_subordinate_range(kFile, "me", 1000), 300000U);
  EXPECT_EQ(find_subordinate_range(kFile, "numbered", 1001), 400000U);
  EXPECT_EQ(find_subordinate_range(kFile, "m", 1002), std::nullopt);
}

TEST(IdRange, NeverIncludesTheHostsRoot) {
  EXPECT_EQ(find_subordinate_range("root:0:100000\n", "root", 0), std::nullopt);
}

}  // namespace
}  // namespace sandfork::isolation
