// Tests of the deadlines, sessions, records and listings of the sandboxes that the server creates.
#include <csignal>

#include "api/state.hpp"
#include "apps/e2b_server/served.hpp"
#include "base/errors.hpp"
#include "base/http/server_connection.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::test {
namespace {

constexpr const char* kSession = "sandfork.session";

bool is_there(const Json& sandbox) {
  return std::ranges::count(local().list(), sandbox["sandboxID"].text(), &SandboxInfo::name) == 1;
}

TEST(Serve, SandboxesAndTheirDeadlinesOutliveTheServer) {
  Served served;
  const Json lasting = served.create(R"({"timeout": 600, "metadata": {"a": "b"}})");
  const Json brief = served.create();
  const Json pausing = served.create(R"({"autoPause": true})");
  const Fd stream = served.connect();
  http::send_all(stream.get(), request_to_start(lasting, "sleep 100"), 60s);
  read_until(stream, "pid");
  const std::string snapshot =
      served.call("POST " + path_of(lasting) + "/snapshots").json()["snapshotID"].text();
  const Json before = served.call("GET " + path_of(lasting)).json();
  for (const Json& each : {brief, pausing})
    EXPECT_EQ(served.call("POST " + path_of(each) + "/timeout", R"({"timeout": 2})").status, 204);
  served.end(SIGKILL);

  served.start();
  EXPECT_EQ(served.call("GET " + path_of(lasting)).json().with({{"domain", before["domain"]}}),
            before);
  EXPECT_THAT(served
                  .ask("POST /process.Process/List",
                       headers_for(lasting) + "Content-Type: application/json\r\n")
                  .body,
              HasSubstr("sleep 100"));
  EXPECT_THAT(
      snapshot,
      testing::StartsWith(
          served.create(Json::object({{"templateID", snapshot}}).dump())["templateID"].text()));
  EXPECT_TRUE(eventually([&] { return !is_there(brief); }));
  EXPECT_TRUE(eventually(
      [&] { return served.call("GET " + path_of(pausing)).json()["state"] == "paused"; }));
  EXPECT_TRUE(is_there(lasting));
}

TEST(Serve, DeadlinesApplyWhileNoServerRuns) {
  Served served;
  const auto create_busy = [&](const std::string& body) {
    const Json sandbox = served.create(body);
    served.behind(sandbox).processes().start("sleep 1000");
    return sandbox;
  };
  const Json killed = create_busy("{}");
  const Json frozen = create_busy(R"({"autoPause": true})");
  const Json stopped = create_busy(R"({"autoPause": true, "autoPauseMemory": false})");
  const Json session = create_busy(served.session_request().dump());
  const Json resumed = create_busy("{}");
  const Json paused = create_busy("{}");
  const Json extended = create_busy("{}");
  const auto post = [&](const Json& sandbox, const std::string& route, int timeout) {
    const std::string body = Json::object({{"timeout", timeout}}).dump();
    EXPECT_LT(served.call("POST " + path_of(sandbox) + route, body).status, 300) << route;
  };
  const Fd keeper =
      open_process(served.behind(killed).raw<LocalSandbox>().keeper_pid().value_or(0));
  constexpr int kBrief = 3;
  post(paused, "/timeout", kBrief);
  post(paused, "/pause", 0);
  post(extended, "/timeout", kBrief);
  post(extended, "/timeout", 600);
  post(resumed, "/pause", 0);
  post(resumed, "/connect", kBrief);
  for (const Json& each : {killed, frozen, stopped, session}) post(each, "/timeout", kBrief);
  served.end(SIGKILL);

  // Nothing has looked at the store yet, so the keeper has done this by itself.
  EXPECT_TRUE(wait_for(keeper.get(), POLLIN, {.deadline = deadline_after(60s)}));
  EXPECT_TRUE(eventually([&] { return !is_there(killed) && !is_there(resumed); }));
  const auto comes_to = [&](const Json& sandbox, SandboxStatus status) {
    return eventually([&] { return served.behind(sandbox).info().status == status; });
  };
  EXPECT_TRUE(comes_to(frozen, SandboxStatus::paused));
  EXPECT_TRUE(comes_to(stopped, SandboxStatus::stopped));
  EXPECT_TRUE(comes_to(session, SandboxStatus::stopped));
  EXPECT_TRUE(comes_to(paused, SandboxStatus::paused));
  EXPECT_TRUE(comes_to(extended, SandboxStatus::running));

  served.start();
  EXPECT_EQ(served.call("GET /v2/sandboxes?state=paused").json().items().size(), 4U);
  post(frozen, "/connect", 600);
  EXPECT_THAT(output_of(served.behind(frozen), "ps ax"), HasSubstr("sleep 1000"));
  // A deadline applies once.
  EXPECT_EQ(output_of(served.behind(session), "sleep 0.1; echo awake"), "awake\n");
}

TEST(Serve, ARequestThatOutlastsASessionsDeadlineDoesNotStartItAgain) {
  const Served served;
  const Json session = served.create(served.session_request().dump());
  const std::string request = replace_all(request_to_start(session, "sleep 1000"), "Content-Length",
                                          "Expect: 100-continue\r\nContent-Length");
  const std::size_t body = request.find("\r\n\r\n") + 4;
  const Fd socket = served.connect();
  http::send_all(socket.get(), request.substr(0, body), 60s);
  ASSERT_THAT(read_until(socket, "\r\n\r\n"), HasSubstr("100 Continue"));
  served.call("POST " + path_of(session) + "/timeout", R"({"timeout": 0})");
  http::send_all(socket.get(), request.substr(body), 60s);
  EXPECT_THAT(read_until(socket, "\r\n"), HasSubstr("502"));
  EXPECT_EQ(served.behind(session).info().status, SandboxStatus::stopped);
}

TEST(Serve, ASandboxWhoseKeeperDiedIsRemovedAfterItsDeadline) {
  Served served;
  const Json sandbox = served.create(R"({"timeout": 2})");
  const Fd keeper =
      open_process(served.behind(sandbox).raw<LocalSandbox>().keeper_pid().value_or(0));
  served.end(SIGKILL);
  signal_process(keeper, SIGKILL);
  EXPECT_TRUE(eventually([&] { return !is_there(sandbox); }));
}

TEST(Serve, SandboxesThatHaveExpiredLeaveRoomAndNoRecord) {
  const Served served("--max-sandboxes 1");
  for (const char* body : {R"({"timeout": 0})", R"({"timeout": 0, "autoPause": true})", "{}"})
    served.create(body);
  EXPECT_EQ(std::ranges::distance(fs::directory_iterator(served.dir / "state/sandboxes")), 2);
}

TEST(Serve, ASessionThatAnEarlierServerRecordedOpensAndGetsItsDeadline) {
  Served served;
  served.end(SIGTERM);
  const std::string name = served.dir.path().filename();
  const Sandbox sandbox = create_sandbox({.provider = local(),
                                          .name = name,
                                          .network = NetworkPolicy{NetworkMode::deny_all},
                                          .labels = {{kSession, name}},
                                          .detached = true});
  sandbox.files().write("note", "kept");
  // This record is in the first release's format. Its deadline passed while no server ran.
  write_host_file(served.dir / "state/sandboxes/i1.json",
                  R"({"format": 1, "id": "i1", "sandbox": ")" + sandbox.id() +
                      R"(", "claim": "session )" + name +
                      R"(", "token": "t", "traffic_token": "u", "started_ms": 1700000000000,
      "deadline_ms": 1700000300000, "status": "running", "template": "base", "alias": "base",
      "metadata": {"session": ")" +
                      name + R"("}, "network": {}, "has_internet": false,
      "at_deadline": "stop", "resumes_on_use": false,
      "startup": {"workdir": "/workspace", "command": "", "ready": ""}})");
  served.start();
  EXPECT_EQ(sandbox.info().status, SandboxStatus::stopped);
  const Json opened = served.create(served.session_request().dump());
  EXPECT_EQ(opened["sandboxID"], "i1");
  EXPECT_EQ(sandbox.info().network, NetworkPolicy{NetworkMode::deny_all});
  EXPECT_EQ(served.ask("GET /files?path=/workspace/note", headers_for(opened)).body, "kept");
}

TEST(Serve, TheKeySessionIsOrdinaryMetadata) {
  const Served served;
  const std::string body = R"({"metadata": {"session": "a"}})";
  EXPECT_NE(served.behind(served.create(body)).id(), served.behind(served.create(body)).id());
}

TEST(Serve, APageOfTheListingLooksOnlyAtItsOwnSandboxes) {
  const Served served;
  std::vector<std::string> made;
  while (made.size() < 5) made.push_back(served.create()["sandboxID"].text());
  const auto listed = [&](const std::string& order, std::size_t most) {
    std::vector<std::string> ids;
    std::string token;
    do {
      const Answer page =
          served.call("GET /v2/sandboxes?limit=2&order=" + order + "&nextToken=" + token);
      for (const Json& each : page.json().items()) ids.push_back(each["sandboxID"].text());
      const std::size_t at = page.head.find("X-Next-Token: ");
      token = at == std::string::npos ? "" : split(split(page.head.substr(at), '\r')[0], ' ')[1];
    } while (!token.empty() && ids.size() < most);
    return ids;
  };
  EXPECT_EQ(listed("asc", 9), made);
  EXPECT_EQ(listed("desc", 9), std::vector(made.rbegin(), made.rend()));

  // Any look at this record is an error.
  const fs::path record = Internals::home_of(local()) / "store/sandboxes" /
                          local().connect(made[0]).id() / "record.json";
  const std::string text = read_host_file(record);
  const ScopeGuard mend([&] { write_host_file(record, text); });
  write_host_file(record, R"({"format": 1000})");
  EXPECT_THAT(listed("desc", 2), ElementsAre(made[4], made[3]));
}

TEST(Serve, ItFollowsWhatTheCommandLineDoes) {
  const Served served;
  const Json sandbox = served.create();
  served.behind(sandbox).stop();
  EXPECT_EQ(served.call("GET " + path_of(sandbox)).json()["state"], "paused");
  EXPECT_EQ(served.ask("GET /health", headers_for(sandbox)).status, 502);
  EXPECT_EQ(served.call("POST " + path_of(sandbox) + "/connect").status, 201);
  served.behind(sandbox).destroy();
  EXPECT_EQ(served.call("GET /v2/sandboxes").body, "[]");
  EXPECT_EQ(served.call("GET " + path_of(sandbox)).status, 404);
  EXPECT_EQ(served.call("DELETE " + path_of(sandbox)).status, 404);
}

TEST(Serve, ARecordThatIsDamagedIsLeftAndANewerOneIsAnError) {
  Served served;
  EXPECT_THAT(run_on_host(built_program("sandfork") + " serve --listen 127.0.0.1:0 --state " +
                          (served.dir / "state").string())
                  .err,
              HasSubstr("another server"));
  served.end(SIGTERM);
  write_host_file(served.dir / "state/sandboxes/i1.json", "");
  served.start();
  EXPECT_THAT(served.log(), HasSubstr("'sandboxes/i1.json' is damaged"));
  served.end(SIGTERM);
  write_host_file(served.dir / "state/sandboxes/i1.json", R"({"format": 2})");
  EXPECT_THROW(served.start(), std::runtime_error);
  EXPECT_THAT(served.log(), HasSubstr("newer sandfork"));
}

TEST(Serve, ARepeatedRequestKeyMakesOneSandbox) {
  const Served served;
  const auto create = [&](const std::string& key) {
    return served
        .ask("POST /v2/sandboxes",
             "X-API-Key: " + served.key() + "\r\nIdempotency-Key: " + key + "\r\n")
        .body;
  };
  const std::string first = create("one");
  EXPECT_EQ(create("one"), first);
  EXPECT_NE(create("two"), first);
  EXPECT_EQ(served.call("GET /sandboxes").json().items().size(), 2U);
}

TEST(Serve, NetworkRulesBecomeThePolicyAndForksKeepIt) {
  const Served served;
  const Json sandbox = served.create(R"({"allow_internet_access": false})");
  EXPECT_EQ(served.behind(sandbox).info().network, NetworkPolicy{});
  const auto policy_after = [&](const std::string& rules) {
    EXPECT_EQ(served.call("PUT " + path_of(sandbox) + "/network", rules).status, 204);
    return served.behind(sandbox).info().network;
  };
  using enum NetworkMode;
  EXPECT_EQ(policy_after("{}"), NetworkPolicy{allow_all});
  EXPECT_EQ(policy_after(
                R"({"denyOut": ["198.51.100.0/30"], "allowOut": ["198.51.100.2", "10.0.0.0/8"]})"),
            (NetworkPolicy{allow_all, {}, {"198.51.100.0/31", "198.51.100.3/32"}}));
  const NetworkPolicy closed{deny_all, {"*.one.test"}};
  EXPECT_EQ(policy_after(R"({"denyOut": ["0.0.0.0/0"], "allowOut": ["*.one.test"]})"), closed);
  const Json fork =
      served.call("POST " + path_of(sandbox) + "/fork").json().items().at(0)["sandbox"];
  EXPECT_EQ(served.behind(fork).info().network, closed);
}

TEST(Serve, ASessionGetsTheProjectsTemplateAndNetworkAndKeepsItsFiles) {
  Served served;
  served.end(SIGTERM);
  write_host_file(served.dir / "sandfork.toml",
                  "[environment]\nprepare = ['echo prepared >note']\nallow = ['one.test']\n");
  served.start();
  const std::string session = served.dir.path().filename().string() + " of mine";
  const Json request = Json::object(
      {{"metadata", Json::object({{kSession, session}})}, {"allow_internet_access", true}});
  const Json first = served.create(request.dump());
  served.exchange(request_to_start(first, "echo more >>note"));
  served.call("POST " + path_of(first) + "/timeout", R"({"timeout": 0})");
  EXPECT_TRUE(
      eventually([&] { return served.call("GET " + path_of(first)).json()["state"] == "paused"; }));
  EXPECT_EQ(served.create(request.dump()), first);
  EXPECT_EQ(served.ask("GET /files?path=/workspace/note", headers_for(first)).body,
            "prepared\nmore\n");

  const Environment ours = environment({.provider = local(), .project = served.dir.path()});
  const auto found = ours.find(session);
  if (!found) FAIL() << "the session is not one of ours";
  EXPECT_THAT(found->info().network.allow, ElementsAre("one.test"));
  EXPECT_EQ(served.call("DELETE " + path_of(first)).status, 204);
  EXPECT_FALSE(ours.find(session));
}

TEST(Serve, OpeningASessionAgainNeverOpensItsPorts) {
  const Served served;
  const auto has_private_ports = [&](const std::string& more) {
    const Json metadata = Json::object({{kSession, served.dir.path().filename().string()}});
    const Json request = Json::parse(more).with({{"metadata", metadata}});
    return !served.create(request.dump())["trafficAccessToken"].is_null();
  };
  EXPECT_FALSE(has_private_ports("{}"));
  EXPECT_TRUE(has_private_ports(R"({"network": {"allowPublicTraffic": false}})"));
  EXPECT_TRUE(has_private_ports(R"({"allow_internet_access": false})"));
}

TEST(Serve, NothingGetsTheHostPortsOfASnapshot) {
  const Served served;
  const Snapshot granted = create_sandbox({.provider = local(), .host_ports = {{9}}}).snapshot();
  const ScopeGuard tidy([&] { local().delete_snapshot(granted); });
  const Json request = Json::object({{"templateID", granted.id}});
  EXPECT_THAT(served.behind(served.create(request.dump())).info().host_ports, IsEmpty());
  const std::string session = served.dir.path().filename();
  const Json opened =
      served.create(request.with({{"metadata", Json::object({{kSession, session}})}}).dump());
  EXPECT_THAT(served.behind(opened).info().host_ports, IsEmpty());

  const Json state =
      served.await_build(served.start_build("built", "! grep ':0009 ' /proc/net/tcp", granted.id));
  EXPECT_EQ(state["status"], "ready") << state.dump();
}

TEST(Serve, DeletingASnapshotLeavesTheOtherTagsOfItsName) {
  const Served served;
  const std::string route = "POST " + path_of(served.create()) + "/snapshots";
  const Json first = served.call(route, R"({"name": "a:1"})").json();
  const Json second = served.call(route, R"({"name": "a:2"})").json();
  EXPECT_EQ(served.call("DELETE /templates/" + first["snapshotID"].text()).status, 204);
  EXPECT_EQ(served.call("GET /snapshots").json(), Json::array({second}));
}

TEST(Serve, ASandboxThatWasStoppedWhileFrozenLeavesRoom) {
  const Served served("--max-sandboxes 1");
  const Json frozen = served.create();
  served.behind(frozen).processes().start("sleep 100");
  served.call("POST " + path_of(frozen) + "/pause");
  EXPECT_EQ(served.call("POST /sandboxes", "{}").status, 429);
  served.behind(frozen).stop();
  EXPECT_EQ(served.call("POST /sandboxes", "{}").status, 201);
  EXPECT_EQ(served.call("POST " + path_of(frozen) + "/connect").status, 429);
}

TEST(Serve, PortsAreReachedByHostName) {
  const Served served;
  const Json sandbox = served.create(
      R"({"network": {"allowPublicTraffic": false, "maskRequestHost": "inside:${PORT}"}})");
  const std::string host =
      "Host: 8000-" + sandbox["sandboxID"].text() + "." + sandbox["domain"].text() + "\r\n";
  const std::string headers =
      host + "E2b-Traffic-Access-Token: " + sandbox["trafficAccessToken"].text() + "\r\n";
  EXPECT_EQ(served.ask("GET /", host).status, 403);
  EXPECT_THAT(served.ask("GET /", headers).body, HasSubstr("port is not open"));

  // This server echoes the request, and after an upgrade it echoes whatever else arrives.
  served.behind(sandbox).processes().start({"python3", "-c", R"(
import socket
server = socket.create_server(("127.0.0.1", 8000))
while True:
    with server.accept()[0] as client:
        request = b""
        while b"the end" not in request: request += client.recv(9999)
        if b"Upgrade" in request:
            client.sendall(b"HTTP/1.1 101 Yes\r\n\r\n")
            while piece := client.recv(9999): client.sendall(piece.upper())
        else: client.sendall(b"HTTP/1.1 202 Yes\r\n\r\n" + request)
)"});
  Answer answer;
  ASSERT_TRUE(eventually(
      [&] { return (answer = served.ask("PUT /a?b", headers, "the end")).status == 202; }));
  EXPECT_THAT(answer.body, testing::StartsWith("PUT /a?b HTTP/1.0\r\n"));
  EXPECT_THAT(answer.body, HasSubstr("\nHost: inside:8000\r\n"));
  EXPECT_THAT(answer.body, Not(HasSubstr(sandbox["trafficAccessToken"].text())));

  const Fd socket = served.connect();
  http::send_all(socket.get(),
                 "GET / HTTP/1.1\r\n" + headers + "Connection: Upgrade\r\nUpgrade: the end\r\n\r\n",
                 60s);
  EXPECT_THAT(read_until(socket, "\r\n\r\n"), HasSubstr("101"));
  http::send_all(socket.get(), "ping", 60s);
  EXPECT_EQ(read_until(socket, "PING"), "PING");
}

}  // namespace
}  // namespace sandfork::test
