// A client can only narrow the network policy of the server's project.
#include "apps/e2b_server/served.hpp"

namespace sandfork::test {
namespace {

using enum NetworkMode;

constexpr const char* kProject = "[environment]\nallow = ['one.test', 'two.test']\n";

NetworkPolicy policy_of_project() { return {deny_all, {"one.test", "two.test"}}; }

/// Returns the policy that the sandbox has afterwards.
NetworkPolicy update(const Served& served, const Json& sandbox, const std::string& rules) {
  EXPECT_EQ(served.call("PUT " + path_of(sandbox) + "/network", rules).status, 204) << rules;
  return served.behind(sandbox).info().network;
}

void expect_only_narrowing(const Served& served, const Json& sandbox) {
  EXPECT_EQ(served.behind(sandbox).info().network, policy_of_project());
  EXPECT_EQ(update(served, sandbox, R"({"denyOut": ["198.51.100.1"]})"),
            (NetworkPolicy{deny_all, {"one.test", "two.test"}, {"198.51.100.1/32"}}));
  EXPECT_EQ(update(served, sandbox, R"({"denyOut": ["0.0.0.0/0"], "allowOut": ["two.test"]})"),
            (NetworkPolicy{deny_all, {"two.test"}}));
  const Answer wider = served.call("PUT " + path_of(sandbox) + "/network",
                                   R"({"denyOut": ["0.0.0.0/0"], "allowOut": ["three.test"]})");
  EXPECT_EQ(wider.status, 400);
  EXPECT_THAT(wider.body, HasSubstr("'three.test'"));
  EXPECT_EQ(update(served, sandbox, R"({"allow_internet_access": false})"),
            NetworkPolicy{deny_all});
  EXPECT_EQ(update(served, sandbox, R"({"allowOut": ["0.0.0.0/0"]})"), policy_of_project());
}

Json fork_of(const Served& served, const Json& sandbox) {
  return served.call("POST " + path_of(sandbox) + "/fork").json().items().at(0)["sandbox"];
}

std::string snapshot_of(const Served& served, const Json& sandbox) {
  return served.call("POST " + path_of(sandbox) + "/snapshots").json()["snapshotID"].text();
}

Json create_from(const Served& served, const std::string& name) {
  return served.create(Json::object({{"templateID", name}}).dump());
}

TEST(ServePolicy, EverySandboxOfTheServerStaysWithinIt) {
  Served served;
  served.restart_with(kProject);
  const Json session = served.create(served.session_request().dump());
  for (const Json& sandbox : {session, served.create(), fork_of(served, session),
                              create_from(served, snapshot_of(served, session))})
    expect_only_narrowing(served, sandbox);

  const Json denying = Json::parse(R"({"network": {"denyOut": ["198.51.100.1"]}})");
  const Json widening =
      Json::parse(R"({"allow_internet_access": false, "network": {"allowOut": ["10.0.0.1"]}})");
  for (const Json& request : {served.session_request(), Json::object()}) {
    EXPECT_EQ(served.behind(served.create(request.with(denying.members()).dump())).info().network,
              (NetworkPolicy{deny_all, {"one.test", "two.test"}, {"198.51.100.1/32"}}));
    EXPECT_EQ(served.call("POST /sandboxes", request.with(widening.members()).dump()).status, 400);
  }
}

TEST(ServePolicy, WhatComesFromASessionKeepsItsBoundUnderAnotherServer) {
  Served served;
  served.restart_with(kProject);
  const Json session = served.create(served.session_request().dump());
  const Json fork = fork_of(served, session);
  const std::string snapshot = snapshot_of(served, session);
  served.restart_with("");
  served.start_hung_build("built", snapshot);
  EXPECT_EQ(hung_steps().at(0).network, policy_of_project());
  const Json built = served.await_build(served.start_build("built", "true", snapshot));
  ASSERT_EQ(built["status"], "ready") << built.dump();
  for (const Json& sandbox :
       {session, fork, create_from(served, snapshot), create_from(served, "built")})
    expect_only_narrowing(served, sandbox);
  EXPECT_EQ(served.behind(served.create()).info().network, NetworkPolicy{allow_all});
}

TEST(ServePolicy, ANarrowerProjectReachesTheSandboxesThatExist) {
  Served served;
  const Json running = served.create();
  const Json resting = served.create();
  const Json session = served.create(served.session_request().dump());
  for (const Json& each : {resting, session}) served.call("POST " + path_of(each) + "/pause");
  served.restart_with(kProject);
  EXPECT_EQ(served.call("POST " + path_of(resting) + "/connect").status, 201);
  served.create(served.session_request().dump());
  for (const Json& each : {running, resting, session})
    EXPECT_EQ(served.behind(each).info().network, policy_of_project());
}

}  // namespace
}  // namespace sandfork::test
