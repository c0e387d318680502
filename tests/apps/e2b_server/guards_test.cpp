// What makes the server safe to leave running.
#include <csignal>
#include <future>
#include <set>

#include "apps/e2b_server/served.hpp"
#include "base/http/server_connection.hpp"
#include "base/net/socket.hpp"
#include "base/text/strings.hpp"

namespace sandfork::test {
namespace {

constexpr const char* kJson = "Content-Type: application/json\r\n";

HostResult serve_with(const TempDir& dir, const std::string& options) {
  return run_on_host("cd " + dir.path().string() + " && timeout 20 " + built_program("sandfork") +
                     " serve --state state " + options);
}

TEST(ServeGuards, TheKeyIsPrivateLastsAndIsNeededOnEveryRoute) {
  Served served;
  const std::string key = served.key();
  EXPECT_THAT(key, testing::MatchesRegex("e2b_[0-9a-f]{40}"));
  EXPECT_EQ(fs::status(served.dir / "state/key").permissions(), fs::perms(0600));
  const std::string sandbox = path_of(served.create());
  for (const std::string& request : std::vector<std::string>{
           "GET /v2/sandboxes", "POST /sandboxes", "GET /metrics", "GET /nothing", "GET /snapshots",
           "POST /v3/templates", "PUT /uploads/abc", "GET /files?path=a", "DELETE " + sandbox,
           "POST /process.Process/List"}) {
    for (const std::string& wrong : {""s, key.substr(0, 43), key + "0"})
      EXPECT_EQ(served.ask(request, "X-API-Key: " + wrong + "\r\n").status, 401) << request;
  }
  EXPECT_EQ(served.ask("GET /health", "").status, 200);
  EXPECT_EQ(served.end(SIGTERM), 0);
  served.start();
  EXPECT_EQ(served.key(), key);
}

TEST(ServeGuards, AKeyFileThatIsOpenOrMalformedIsRefused) {
  const TempDir dir;
  const std::string key = "e2b_" + std::string(40, 'a');
  write_host_file(dir / "state/key", key);
  fs::permissions(dir / "state/key", fs::perms(0644));
  EXPECT_THAT(serve_with(dir, "--listen 127.0.0.1:0").err, HasSubstr("chmod 600"));
  fs::permissions(dir / "state/key", fs::perms(0600));
  write_host_file(dir / "state/key", "e2b_short");
  EXPECT_THAT(serve_with(dir, "--listen 127.0.0.1:0").err, HasSubstr("40 or more"));
}

TEST(ServeGuards, ATokenOpensOnlyItsOwnSandbox) {
  const Served served;
  const Json one = served.create();
  const Json other = served.create();
  const std::string read = "GET /files?path=/etc/hostname";
  EXPECT_EQ(served.ask(read, headers_for(one)).status, 200);
  for (const Json& token : {other["envdAccessToken"], Json(served.key()), Json("")}) {
    const std::string headers = headers_for(one.with({{"envdAccessToken", token}}));
    EXPECT_EQ(served.ask(read, headers).status, 401);
    EXPECT_EQ(served.ask("GET /health", headers).status, 401);
    EXPECT_EQ(served.ask("POST /process.Process/List", headers + kJson).status, 401);
  }
  EXPECT_EQ(served.ask("GET /v2/sandboxes", "X-API-Key: " + one["envdAccessToken"].text() + "\r\n")
                .status,
            401);
}

TEST(ServeGuards, PagesAndOtherHostsAreRefused) {
  const Served served;
  const std::string key = "X-API-Key: " + served.key() + "\r\n";
  for (const std::string host : {"evil.test", "localhost.evil.test:80", "a.b.localhost", ""})
    EXPECT_EQ(served.ask("GET /v2/sandboxes", key + "Host: " + host + "\r\n").status, 421) << host;
  for (const std::string host : {"127.0.0.1:1", "[::1]:1", "LOCALHOST", "api.localhost:1"})
    EXPECT_EQ(served.ask("GET /v2/sandboxes", key + "Host: " + host + "\r\n").status, 200) << host;
  const std::string origin = "Origin: http://evil.test\r\n";
  EXPECT_EQ(served.ask("POST /sandboxes", key + origin).status, 403);
  EXPECT_EQ(served.ask("GET /health", headers_for(served.create()) + origin).status, 403);
}

TEST(ServeGuards, AnotherAddressNeedsTlsOrInsistence) {
  const TempDir dir;
  const HostResult open = serve_with(dir, "--listen 0.0.0.0:0");
  EXPECT_EQ(open.status, 2);
  EXPECT_THAT(open.err, HasSubstr("--insecure"));
  EXPECT_THAT(serve_with(dir, "--listen 7328").err, HasSubstr("an address and a port"));
  EXPECT_THAT(serve_with(dir, "--tls-cert a").err, HasSubstr("go together"));
  write_host_file(dir / "a", "not PEM");
  EXPECT_THAT(serve_with(dir, "--tls-cert a --tls-key b").err, HasSubstr("'b'"));
  EXPECT_THAT(serve_with(dir, "--tls-cert a --tls-key a").err, HasSubstr("as a PEM certificate"));
}

TEST(ServeGuards, TlsCarriesLargeBodiesBothWays) {
  Served served;
  const Json sandbox = served.create();
  served.end(SIGTERM);
  const std::string here = "cd " + served.dir.path().string() + " && ";
  ASSERT_EQ(run_on_host(here + "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 "
                               "-noenc -keyout key.pem -out cert.pem -subj /CN=here "
                               "-addext subjectAltName=IP:127.0.0.1")
                .status,
            0);
  served.start("--tls-cert cert.pem --tls-key key.pem");
  ASSERT_THAT(served.variables["E2B_API_URL"], testing::StartsWith("https://"));
  write_host_file(served.dir / "sent", random_bytes(20'000'000));
  write_host_file(served.dir / "headers", headers_for(sandbox));
  const std::string curl = "curl -sSf --noproxy '*' --cacert cert.pem -H @headers " +
                           served.variables["E2B_API_URL"] + "/files?path=big";
  const HostResult result =
      run_on_host(here + curl + " --data-binary @sent && " + curl + " | cmp - sent");
  EXPECT_EQ(result.status, 0) << result.err;
  EXPECT_EQ(served.ask("GET /health", "").status, 0);
}

TEST(ServeGuards, WhatIsTooLargeOrMalformedIsRefused) {
  const Served served;
  const Json sandbox = served.create();
  const std::string start = "POST /sandboxes HTTP/1.0\r\nHost: localhost\r\n";
  EXPECT_EQ(served.exchange(start + "A: " + std::string(70'000, 'a') + "\r\n\r\n").status, 400);
  // The refusal comes before any of the body is sent.
  EXPECT_EQ(
      served.exchange(start + "X-API-Key: " + served.key() + "\r\nContent-Length: 2000000\r\n\r\n")
          .status,
      413);
  EXPECT_EQ(served
                .exchange("POST /files?path=a HTTP/1.0\r\nHost: localhost\r\n" +
                          headers_for(sandbox) + "Content-Length: 99999999999\r\n\r\n")
                .status,
            413);
  const std::string stream = headers_for(sandbox) + "Content-Type: application/connect+json\r\n";
  EXPECT_THAT(served.ask("POST /process.Process/Start", stream, "\0\x7f\0\0\0"s).body,
              HasSubstr("16 MiB"));
  EXPECT_THAT(served.ask("POST /process.Process/Start", stream, "\0\0\0\0\5{}"s).body,
              HasSubstr("middle"));

  for (const auto& [body, complaint] : std::map<std::string, std::string>{
           {std::string(10'000, '['), "not JSON"},
           {"{", "not JSON"},
           {"[]", "must be an object"},
           {R"({"timeout": -1})", "timeout must be"},
           {R"({"timeout": 1e30})", "timeout must be"},
           {R"({"allow_internet_access": "false"})", "true or false"},
           {R"({"network": {"denyOut": "0.0.0.0/0"}})", "denyOut must be an array"},
           {R"({"network": {"denyOut": ["example.com"]}})", "only addresses"},
           {R"({"network": {"maskRequestHost": "a\r\nB: c"}})", "maskRequestHost"},
           {R"({"metadata": {"a": 1}})", "must be a string"},
           {R"({"envVars": {"A=B": ""}})", "A=B"}}) {
    const Answer answer = served.call("POST /sandboxes", body);
    EXPECT_EQ(answer.status, 400) << complaint;
    EXPECT_THAT(answer.json()["message"].text(), HasSubstr(complaint));
  }
  EXPECT_EQ(served.call("GET /sandboxes").json().items().size(), 1U);
}

TEST(ServeGuards, WhatItCannotDoIsAnErrorThatSaysSo) {
  const Served served;
  const auto expect_unsupported = [](const Answer& answer, const std::string& what) {
    EXPECT_EQ(answer.status, 501) << what;
    EXPECT_THAT(answer.body, HasSubstr(what));
  };
  expect_unsupported(served.call("POST /volumes", "{}"), "volumes");
  expect_unsupported(served.call("POST /sandboxes", R"({"volumeMounts": [{}]})"), "volumeMounts");
  expect_unsupported(served.call("POST /sandboxes", R"({"pausedRetentionSeconds": 60})"),
                     "pausedRetentionSeconds");
  expect_unsupported(
      served.call("POST /sandboxes", R"({"network": {"exposeLocalhostPorts": false}})"),
      "exposeLocalhostPorts");
  expect_unsupported(served.call("POST /sandboxes", R"({"mcp": {}})"), "MCP");
  expect_unsupported(served.call("POST /sandboxes", R"({"network": {"rules": {"a": []}}})"),
                     "rules");
  expect_unsupported(
      served.call("POST " + path_of(served.create()) + "/snapshots", R"({"memory": true})"),
      "memory");
}

TEST(ServeGuards, AnUploadThatFailsLeavesTheOldFile) {
  const Served served;
  const std::string headers = headers_for(served.create());
  ASSERT_EQ(served.ask("POST /files?path=a", headers, "old").status, 200);
  const std::string gzip = headers + "Content-Encoding: gzip\r\n";
  const std::string megabyte = run_on_host("head -c 1M /dev/zero | gzip").out;
  std::string bomb;
  for (int count = 0; count < 1025; ++count) bomb += megabyte;
  EXPECT_EQ(served.ask("POST /files?path=a", gzip, bomb).status, 413);
  EXPECT_EQ(served.ask("POST /files?path=a", gzip, megabyte.substr(0, 500)).status, 400);
  EXPECT_EQ(served
                .ask("POST /files", headers + "Content-Type: multipart/form-data; boundary=b\r\n",
                     "--b\r\nContent-Disposition: form-data; name=file; filename=a\r\n\r\nnew")
                .status,
            400);
  EXPECT_EQ(served.ask("GET /files?path=a", headers).body, "old");
}

TEST(ServeGuards, LiveSandboxesAreLimited) {
  const Served served("--max-sandboxes 2");
  const Json first = served.create();
  const Json second = served.create();
  EXPECT_EQ(served.call("POST /sandboxes").status, 429);
  EXPECT_EQ(served.call("POST " + path_of(first) + "/fork").json().items().at(0)["error"]["code"],
            429);
  EXPECT_EQ(served.call("POST " + path_of(first) + "/pause").status, 204);
  served.create();
  EXPECT_EQ(served.call("POST " + path_of(first) + "/connect").status, 429);
  local().destroy(second["sandboxID"].text());
  EXPECT_EQ(served.call("POST " + path_of(first) + "/connect").status, 201);
}

TEST(ServeGuards, SilentConnectionsGiveWayAndBusyOnesAreLimited) {
  const Served served("--max-connections 4");
  const Json sandbox = served.create();
  std::vector<Fd> silent;
  while (silent.size() < 100) {
    silent.push_back(served.connect());
    http::send_all(silent.back().get(), "GET /hea", 60s);
  }
  EXPECT_EQ(served.ask("GET /health", "").status, 200);

  std::vector<Fd> streams;
  while (streams.size() < 4) {
    streams.push_back(served.connect());
    http::send_all(streams.back().get(), request_to_start(sandbox, "sleep 100"), 60s);
    ASSERT_THAT(read_until(streams.back(), "pid"), HasSubstr("pid"));
  }
  EXPECT_THAT(served.exchange(request_to_start(sandbox, "true")).body,
              HasSubstr("too many connections"));
  streams.clear();
  EXPECT_TRUE(
      eventually([&] { return served.exchange(request_to_start(sandbox, "true")).status == 200; }));
  // Hanging up kills nothing.
  const Answer listed = served.ask("POST /process.Process/List", headers_for(sandbox) + kJson);
  EXPECT_EQ(listed.json()["processes"].items().size(), 4U);
}

TEST(ServeGuards, NothingThatLastsCanTakeTheReserveOfTheControlRoutes) {
  const Served served("--max-connections 2");
  const Json sandbox = served.create();
  const Json other = served.create();
  std::vector<Fd> held;
  const auto hold = [&](const std::string& request) {
    http::send_all(held.emplace_back(served.connect()).get(), request, 60s);
  };
  for (int count = 0; count < 2; ++count) {
    hold(request_to_start(sandbox, "sleep 100"));
    ASSERT_THAT(read_until(held.back(), "pid"), HasSubstr("pid"));
  }
  // Each of these would wait for a body that never comes. Returns whether the server waits for it.
  const auto is_admitted = [&](const std::string& route, const std::string& headers) {
    hold("POST " + route + " HTTP/1.1\r\nHost: localhost\r\n" + headers_for(sandbox) + headers +
         "Expect: 100-continue\r\nContent-Length: 100\r\n\r\n");
    return read_until(held.back(), "\r\n").starts_with("HTTP/1.1 100");
  };
  EXPECT_FALSE(is_admitted("/files?path=a", ""));
  EXPECT_FALSE(is_admitted("/process.Process/SendInput", kJson));
  EXPECT_THAT(served.ask("GET /", headers_for(sandbox) + "E2b-Sandbox-Port: 8000\r\n").body,
              HasSubstr("too many connections"));
  EXPECT_EQ(served.ask("POST /process.Process/List", headers_for(sandbox) + kJson).status, 200);
  int calls = 0;
  for (int count = 0; count < 70; ++count)
    calls += is_admitted("/process.Process/List", kJson) ? 1 : 0;
  EXPECT_EQ(calls, 32);

  EXPECT_EQ(served.ask("GET /health", "").status, 200);
  EXPECT_EQ(served.call("POST " + path_of(other) + "/timeout", R"({"timeout": 60})").status, 204);
  EXPECT_EQ(served.call("DELETE " + path_of(other)).status, 204);
}

TEST(ServeGuards, MessagesTakeLimitedMemoryWhateverTheyHold) {
  const Served served;
  const std::string headers = headers_for(served.create());
  std::string dense = "[";
  while (dense.size() < 16'000'000) dense += "{},";
  dense += "{}]";
  const auto send_at_once = [&](int count, const std::string& more, const std::string& body) {
    std::vector<std::future<Answer>> answers;
    while (std::ssize(answers) < count) {
      answers.push_back(std::async(std::launch::async, [&] {
        return served.ask("POST /filesystem.Filesystem/Stat", headers + more, body);
      }));
    }
    std::set<std::string> bodies;
    for (auto& answer : answers) bodies.insert(answer.get().body);
    return bodies;
  };
  const auto is_refused = ElementsAre(HasSubstr("50,000 JSON values"));
  EXPECT_THAT(send_at_once(8, kJson, dense), is_refused);
  EXPECT_THAT(
      send_at_once(2, "Content-Encoding: gzip\r\n"s + kJson, run_on_host("gzip -1", dense).out),
      is_refused);
  EXPECT_THAT(send_at_once(2, "Content-Type: application/connect+json\r\n", enveloped(dense)),
              is_refused);
  EXPECT_THAT(send_at_once(1, kJson, "[" + std::string(dense.size(), '\n') + "?"),
              ElementsAre(HasSubstr("not JSON")));
  // These messages are valid, but do not all fit in memory at once, so some must wait.
  const Json large = Json::object({{"path", "/tmp"}, {"unused", std::string(dense.size(), 'a')}});
  EXPECT_THAT(send_at_once(10, kJson, large.dump()), ElementsAre(HasSubstr("FILE_TYPE_DIRECTORY")));
  EXPECT_LT(served.peak_memory(), 400U << 20U);

  std::string many_headers;
  for (int count = 0; count < 600; ++count) many_headers += "A: b\r\n";
  EXPECT_EQ(served.ask("GET /health", many_headers).status, 400);
  EXPECT_EQ(served.call("GET /v2/sandboxes?" + std::string(100, '&')).status, 400);
  EXPECT_THAT(served.call("POST /sandboxes", std::string(200, '[') + std::string(200, ']')).body,
              HasSubstr("128 deep"));
}

TEST(ServeGuards, AClientThatStopsReadingOrWritingHoldsUpNobody) {
  Served served;
  const Json sandbox = served.create();
  const Fd reader = served.connect();
  http::send_all(reader.get(), request_to_start(sandbox, "head -c 100M /dev/zero"), 60s);
  read_until(reader, "stdout");
  const Fd writer = served.connect();
  http::send_all(writer.get(),
                 "POST /files?path=a HTTP/1.0\r\nHost: localhost\r\n" + headers_for(sandbox) +
                     "Content-Length: 100\r\n\r\nhalf",
                 60s);
  EXPECT_THAT(served.exchange(request_to_start(sandbox, "exit 3")).body,
              HasSubstr(R"("exitCode":3)"));
  EXPECT_EQ(served.call("POST " + path_of(sandbox) + "/snapshots").status, 201);
  EXPECT_EQ(served.end(SIGTERM), 0);
}

TEST(ServeGuards, EachRequestIsCountedAndLoggedWithoutSecrets) {
  Served served;
  const Json sandbox = served.create(R"({"envVars": {"A": "hush"}, "metadata": {"a": "hush"}})");
  served.ask("GET /files?path=hush&signature=hush", headers_for(sandbox));
  served.call(
      "GET /\xC2\x9B"
      "31m");
  const std::string metrics =
      served.ask("GET /metrics", "Authorization: Bearer " + served.key() + "\r\n").body;
  EXPECT_THAT(metrics, HasSubstr("sandfork_requests_total{plane=\"sandbox\",status=\"404\"} 1\n"));
  EXPECT_THAT(metrics, HasSubstr("sandfork_sandboxes{status=\"running\"} 1\n"));
  served.end(SIGTERM);
  const std::string log = served.log();
  EXPECT_EQ(std::ranges::count(log, '\n'), 4) << log;
  EXPECT_THAT(log,
              testing::ContainsRegex("POST /v2/sandboxes 201 .* " + sandbox["sandboxID"].text()));
  for (const std::string& secret :
       {"hush"s, "\x9B"s, served.key(), sandbox["envdAccessToken"].text()})
    EXPECT_THAT(log, Not(HasSubstr(secret)));
}

}  // namespace
}  // namespace sandfork::test
