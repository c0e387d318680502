// A template's build is limited, and cannot hold up other builds for ever.
#include "apps/e2b_server/served.hpp"

namespace sandfork::test {
namespace {

std::string failure_of(const Served& served, const std::string& route) {
  const Json state = served.await_build(route);
  EXPECT_EQ(state["status"], "error");
  return state["reason"]["message"].text();
}

TEST(ServeBuilds, HungBuildsCanBeCancelledInEachOfE2BsWays) {
  const Served served;
  std::vector<std::string> routes;
  for (const char* name : {"a", "b:one", "b:two", "c"})
    routes.push_back(served.start_hung_build(name));
  EXPECT_THROW(served.start_build("d", "true"), std::runtime_error);

  EXPECT_EQ(served.await_build(served.start_build("b:one", "true"))["status"], "ready");
  EXPECT_THAT(failure_of(served, routes[1]), HasSubstr("newer one"));
  EXPECT_EQ(served.call("DELETE /templates/a").status, 204);
  EXPECT_THAT(failure_of(served, routes[0]), HasSubstr("deleted"));
  EXPECT_EQ(served.call("GET " + routes[2]).json()["status"], "building");
  EXPECT_TRUE(eventually([] { return hung_steps().size() == 2; }));
  // The build that was refused is still waiting, so it is the third.
  EXPECT_EQ(served.call("POST /admin/teams/any/builds/cancel").json()["cancelledCount"], 3);
  EXPECT_THAT(failure_of(served, routes[3]), HasSubstr("cancelled"));
  EXPECT_TRUE(eventually([] { return hung_steps().empty(); }));
}

TEST(ServeBuilds, ABuildEndsAtItsTimeLimit) {
  const Served served("--build-timeout 1s");
  EXPECT_THAT(failure_of(served, served.start_build("slow", "sleep infinity")),
              HasSubstr("--build-timeout"));
}

TEST(ServeBuilds, EveryStepHasTheBuildsLimitsAndTheProjectsNetwork) {
  Served served;
  served.restart_with("[environment]\nprepare_allow = ['one.test']\n");
  served.start_hung_build("a", "base", R"({"cpuCount": 1, "memoryMB": 256})");
  const SandboxInfo step = hung_steps().at(0);
  EXPECT_EQ(step.network, (NetworkPolicy{NetworkMode::deny_all, {"one.test"}}));
  EXPECT_EQ(step.limits.cpus, 1);
  EXPECT_EQ(step.limits.memory, 256U << 20U);
  const std::string greedy = "python3 -c 'import time; a = b\"a\" * 200_000_000; time.sleep(30)'";
  EXPECT_THAT(failure_of(served, served.start_build("b", greedy, "base", R"({"memoryMB": 64})")),
              HasSubstr("limit on memory"));
}

}  // namespace
}  // namespace sandfork::test
