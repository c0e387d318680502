// Tests that the broker puts keys into requests, and that the keys stay on the host.
#include "api/home.hpp"
#include "base/sys/procfs.hpp"
#include "base/text/strings.hpp"
#include "world/world.hpp"

namespace sandfork::test {
namespace {

class Broker : public World {
 protected:
  const std::string key = "sk-world-0123456789abcdef";

  void SetUp() override {
    World::SetUp();
    set_variable("API_KEY", key + "\r\n");
    set_variable("SSL_CERT_FILE", file("ca.pem"));
  }

  static Sandbox create_for(const std::string& url) {
    return create({.network = NetworkPolicy{}, .secrets = {{{"API_KEY", url}}}});
  }

  static std::string call(const Sandbox& sandbox, const std::string& path) {
    return get(sandbox, "-H \"x-api-key: $API_KEY\" $API_KEY_URL" + path);
  }
};

TEST_F(Broker, APlaceholderWorksInACredentialHeaderUnderDenyAll) {
  for (const char* url :
       {"https://one.test/v1/", "http://private.test:8080", "http://localhost:8080"}) {
    const Sandbox sandbox = create_for(url);
    for (const char* header :
         {"-H \"Authorization: Bearer $API_KEY\"", "-H \"Cookie: a=$API_KEY;b\"",
          "-u user:$API_KEY", "-0 -H \"x-api-key: $API_KEY\""}) {
      EXPECT_EQ(get(sandbox, header + " $API_KEY_URL/guarded"s), "welcome") << url << header;
    }
    EXPECT_EQ(get(sandbox, "$API_KEY_URL/guarded?key=$API_KEY -d $API_KEY"), "no key");
    EXPECT_EQ(get(sandbox, "one.test"), "failed");
  }
  EXPECT_THAT(log("requests.log"), HasSubstr("GET /v1/guarded | Host: one.test |"));
}

TEST_F(Broker, AnyOtherHeaderGetsTheKeyOnlyIfTheSecretNamesIt) {
  const std::string odd = "-H \"X-Odd: $API_KEY\" $API_KEY_URL/guarded";
  const Sandbox usual = create_for("https://one.test");
  EXPECT_THAT(get(usual, odd), HasSubstr("give the secret as API_KEY:X-Odd@URL"));
  EXPECT_EQ(get(usual, "-H \"X-Odd: Basic $(printf user:$API_KEY | base64)\" $API_KEY_URL/guarded"),
            "no key");
  EXPECT_THAT(log("requests.log"), Not(HasSubstr(key)));

  const Sandbox named = create({.secrets = {{{"API_KEY", "https://one.test", "x-odd"}}}});
  EXPECT_EQ(get(named, odd), "welcome");
  EXPECT_EQ(get(named.fork().at(0), odd), "welcome");
  EXPECT_THAT(call(named, "/guarded"), HasSubstr("only in x-odd"));

  const Loan loan = usual.network().lend({{"https://one.test", {{"KEY:X-Odd", key}}}});
  const Route& route = loan.routes().at(0);
  const std::string rest = ": " + route.keys.at("KEY") + "' " + route.url + "/guarded";
  EXPECT_EQ(get(usual, "-H 'X-Odd" + rest), "welcome");
  EXPECT_THAT(get(usual, "-H 'X-Other" + rest), HasSubstr("only in X-Odd"));
}

TEST_F(Broker, ACompressedResponseIsMaskedOrRefused) {
  const Sandbox sandbox = create_for("https://one.test");
  for (const char* way : {"/packed?as=gzip", "/packed?as=GZip --compressed"}) {
    EXPECT_THAT(call(sandbox, way), HasSubstr("x-api-key: " + std::string(key.size(), '*') +
                                              " | Accept-Encoding: identity"))
        << way;
  }
  EXPECT_THAT(call(sandbox, "/packed?as=br -i"), HasSubstr("502 Bad Gateway"));
}

TEST_F(Broker, SecretsAndTemporaryRoutesWorkWhileTheSandboxHoldsAllItsConnections) {
  const Sandbox sandbox = create({.secrets = {{{"API_KEY", "http://one.test"}}}});
  const Loan loan = sandbox.network().lend({{"http://two.test"}});
  // The program fills the common pool of connections, and then the pool for secrets too.
  Process holder = sandbox.processes().start({"python3", "-uc", R"(
import os, socket, urllib.parse
held = []
def fill(address, request):
    try:
        while len(held) < 1500:
            s = socket.create_connection(address)
            s.sendall(request)
            s.recv(999)
            held.append(s)
    except ConnectionError:
        os.write(1, b"%d" % len(held))
    input()
fill(("198.51.100.10", 25), b"")
fill(("127.0.0.1", urllib.parse.urlparse(os.environ["API_KEY_URL"]).port), b"TRACE / HTTP/1.1\r\nHost: a\r\n\r\n")
)"},
                                             {.open_stdin = true});
  ASSERT_EQ(holder.read().value_or(Output{}).bytes, "1024");
  EXPECT_EQ(get(sandbox, "198.51.100.10"), "failed");
  EXPECT_EQ(call(sandbox, "/guarded"), "welcome");
  holder.write("\n");
  ASSERT_TRUE(holder.read());
  EXPECT_EQ(get(sandbox, loan.routes().at(0).url), "198.51.100.11");
}

TEST_F(Broker, TheKeyIsNowhereToBeFound) {
  const Sandbox sandbox = create_for("https://one.test");
  EXPECT_EQ(call(sandbox, "/guarded"), "welcome");
  const std::string quoted = call(sandbox, "/quote -i -u user:$API_KEY --compressed");
  EXPECT_THAT(quoted, HasSubstr("x-api-key: " + std::string(key.size(), '*')));
  EXPECT_THAT(quoted, HasSubstr("Authorization: Basic ****"));
  sandbox.files().write("answer", quoted);
  sandbox.processes().start("sleep 1000");
  EXPECT_THAT(output_of(sandbox, "env; cat answer /proc/[0-9]*/cmdline /proc/[0-9]*/environ; true",
                        {.user = "root"}),
              testing::AllOf(HasSubstr("API_KEY="), Not(HasSubstr(key))));

  const Snapshot saved = sandbox.snapshot();
  const TempDir dir;
  sandbox.provider().export_snapshot(saved, dir / "saved");
  // Each search also has a text that it must find, to show that it works. The first covers the
  // whole image.
  set_variable("KEY_TO_FIND", key);
  const std::string grep = " | grep -aoF -e \"$KEY_TO_FIND\" -e API_KEY | sort -u";
  EXPECT_EQ(run_on_host("zstd -dc " + (dir / "saved").string() + grep).out, "API_KEY\n");
  EXPECT_EQ(run_on_host("find " + resolve_home({}) +
                        " -name tree -prune -o -type f -exec cat {} +" + grep)
                .out,
            "API_KEY\n");
  sandbox.provider().delete_snapshot(saved);

  for (const auto pid : {sandbox.raw<LocalSandbox>().keeper_pid(), relay_of(sandbox)}) {
    const Procfs proc;
    EXPECT_THAT(proc.read(pid.value_or(0), "cmdline"),
                testing::AllOf(HasSubstr("sandfork"), Not(HasSubstr(key))));
    EXPECT_THAT(read_host_file("/proc/" + std::to_string(pid.value_or(0)) + "/environ"),
                Not(HasSubstr(key)));
  }
}

TEST_F(Broker, TheKeyGoesOnlyBelowItsUrl) {
  set_variable("OTHER_KEY", "another-secret-value");
  const Sandbox sandbox =
      create({.secrets = {{{"API_KEY", "http://one.test/v1"}, {"OTHER_KEY", "http://two.test"}}}});
  for (const char* path :
       {"'x'", "/../out", "/%2E%2e/out", "'/..;/out'", "/a%2f..%5c../out", " -X TRACE",
        " --request-target http://two.test/v1", " --request-target @two.test/v1"}) {
    EXPECT_THAT(call(sandbox, path + " --path-as-is"s),
                HasSubstr("works only for requests to API_KEY_URL"))
        << path;
  }
  EXPECT_EQ(get(sandbox, "-H \"x-api-key: $API_KEY\" $OTHER_KEY_URL/guarded"), "no key");
  EXPECT_EQ(get(sandbox, "-H \"x-api-key: $API_KEY\" one.test/v1/guarded"), "no key");
  EXPECT_THAT(log("requests.log"), Not(HasSubstr(key)));
  EXPECT_EQ(call(sandbox, "/@scope%2fname/a..b -H 'Host: two.test'"), "198.51.100.10");
}

TEST_F(Broker, ARedirectTakesNoKeyAlong) {
  const Sandbox sandbox = create({.secrets = {{{"API_KEY", "http://one.test/v1"}}}});
  for (const char* to :
       {"http://two.test/guarded", "http://one.test/guarded", "http://one.test:8080/v1/guarded"})
    EXPECT_EQ(call(sandbox, "/redirect?to="s + to + " --location-trusted"), "no key") << to;
  EXPECT_EQ(call(sandbox, "/redirect?to=http://one.test/v1/guarded -L"), "welcome");
}

TEST_F(Broker, AServerThatIsNotTrustedOrNotThereGetsNothing) {
  set_variable("SSL_CERT_FILE", std::nullopt);
  EXPECT_THAT(call(create_for("https://one.test"), "/guarded"), HasSubstr("certificate"));
  set_variable("SSL_CERT_FILE", file("ca.pem"));
  EXPECT_THAT(call(create_for("https://a.one.test"), "/guarded"), HasSubstr("a.one.test"));
  EXPECT_THAT(call(create_for("http://one.test:1"), " -i"), HasSubstr("502 Bad Gateway"));
  EXPECT_EQ(log("requests.log"), "");
}

TEST_F(Broker, BodiesPassWholeOrAreSeenToBeCut) {
  const Sandbox sandbox = create_for("https://one.test");
  const std::string bytes = random_bytes(5'000'000);
  sandbox.files().write("body", bytes);
  for (const char* way : {"--data-binary @body", "-T - <body"})
    EXPECT_TRUE(call(sandbox, "/echo "s + way) == bytes) << way;
  EXPECT_EQ(call(sandbox, "/echo $API_KEY_URL/echo -d a -w '%{num_connects}'"), "a1a0");
  EXPECT_THAT(call(sandbox, "/mebibytes?count=0 --head"), HasSubstr("Content-Length: 0"));
  EXPECT_EQ(call(sandbox, "/cut"), "failed");
}

TEST_F(Broker, ARequestThatMayHaveHadAnEffectIsNotRepeated) {
  const Sandbox sandbox = create_for("http://one.test");
  for (const char* way : {"/drop -d body", "/drop -X DELETE"}) {
    ASSERT_EQ(call(sandbox, "/guarded"), "welcome");  // So that a connection is kept.
    EXPECT_THAT(call(sandbox, way + " -i"s), HasSubstr("502 Bad Gateway"));
  }
  EXPECT_EQ(std::ranges::count(log("requests.log"), '\n'), 4);
}

TEST_F(Broker, EachEventArrivesBeforeTheNextIsSent) {
  const Sandbox sandbox = create_for("https://one.test");
  Process client = sandbox.processes().start("curl -sN $API_KEY_URL/events");
  EXPECT_EQ(client.read({.timeout = 60s}).value_or(Output{}).bytes, "data: first\n\n");
  call(sandbox, "/release");
  EXPECT_EQ(client.wait().out, "data: last\n\n");
}

TEST_F(Broker, ATemporaryRouteWorksInARunningSandboxAndLeavesNothingBehind) {
  const Sandbox sandbox = create({.network = NetworkPolicy{}});
  std::optional loan =
      sandbox.network().lend({{"https://one.test/v1/?a=1", {{"KEY", key + "\n"}}}});
  const Route route = loan->routes().at(0);
  EXPECT_THAT(route.url, testing::MatchesRegex(R"(http://127.0.0.1:[0-9]+/v1/)"));
  const std::string request = "-H 'x-api-key: " + route.keys.at("KEY") + "' " + route.url;
  EXPECT_THAT(request, Not(HasSubstr(key)));
  EXPECT_NE(get(sandbox, request), "failed");
  EXPECT_THAT(log("requests.log"), testing::AllOf(HasSubstr(key), HasSubstr("/v1/?a=1")));
  EXPECT_THAT(get(sandbox, replace_all(request, "/v1/", "/v2/")), HasSubstr("works only for"));
  EXPECT_EQ(get(sandbox.fork().at(0), request), "failed");

  // A connection that was kept open ends with the temporary route.
  Process holder = sandbox.processes().start(
      {"python3", "-uc",
       "import socket, sys, urllib.parse\n"
       "s = socket.create_connection(('127.0.0.1', urllib.parse.urlparse(sys.argv[1]).port))\n"
       "print('connected'); s.recv(1)",
       route.url});
  ASSERT_TRUE(holder.read());
  loan.reset();
  EXPECT_NO_THROW(holder.wait({.timeout = 60s}));
  EXPECT_EQ(get(sandbox, request), "failed");
  EXPECT_FAILS(invalid_input, "the key KEY holds a line break",
               sandbox.network().lend({{"https://one.test", {{"KEY", "a\nb"}}}}));
}

TEST_F(Broker, RequestsAreObservedWithoutTheKey) {
  const Sandbox sandbox = create_for("https://one.test/v1");
  call(sandbox, "/before");
  std::vector<BrokeredRequest> seen;
  Observation observation =
      local().connect(sandbox.id()).network().observe([&](const auto& request) {
        seen.push_back(request);
      });
  const std::string bytes = random_bytes(9'000'000);
  sandbox.files().write("body", bytes);
  for (const char* path : {"/echo?a=1 --data-binary @body", "/quote", "/cut"}) call(sandbox, path);
  observation.finish();
  call(sandbox, "/after");

  ASSERT_EQ(seen.size(), 3U);
  std::ranges::sort(seen, {}, &BrokeredRequest::started);
  EXPECT_EQ(seen[0].variable + " " + seen[0].method + " " + seen[0].url,
            "API_KEY POST https://one.test/v1/echo?a=1");
  EXPECT_TRUE(seen[0].request_body == bytes && seen[0].response_body == bytes);
  EXPECT_TRUE(seen[0].error.empty() && !seen[0].truncated && seen[0].duration > 0ns);
  EXPECT_EQ(seen[1].status, 400);
  EXPECT_THAT(testing::PrintToString(std::tie(seen[1].request_headers, seen[1].response_headers,
                                              seen[1].response_body)),
              testing::AllOf(HasSubstr("stand-in"), HasSubstr("X-Quote"), Not(HasSubstr(key))));
  EXPECT_EQ(seen[2].response_body, "half");
  EXPECT_NE(seen[2].error, "");
}

TEST_F(Broker, AnObserverThatFailsOrIsOverfedHarmsNoRequest) {
  const Sandbox sandbox = create_for("http://one.test");
  Observation failing =
      sandbox.network().observe([](const auto&) { throw std::range_error("mine"); });
  bool truncated = false;
  Observation overfed =
      sandbox.network().observe([&](const auto& request) { truncated |= request.truncated; });
  EXPECT_EQ(call(sandbox, "/guarded"), "welcome");
  EXPECT_EQ(call(sandbox, "/mebibytes?count=130 | wc -c"), std::to_string(130 << 20) + "\n");
  EXPECT_THROW(failing.finish(), std::range_error);
  overfed.finish();
  EXPECT_TRUE(truncated);
}

TEST_F(Broker, StartAndForkReadTheVariableAgain) {
  set_variable("API_KEY", "an-older-key");
  const Sandbox sandbox = create_for("https://one.test");
  EXPECT_EQ(call(sandbox, "/guarded"), "no key");

  set_variable("API_KEY", std::nullopt);
  sandbox.start();
  sandbox.network().set_policy(open_network);
  EXPECT_FAILS(invalid_input, "export API_KEY", sandbox.fork());
  sandbox.stop();
  EXPECT_FAILS(invalid_input, "export API_KEY", sandbox.start());
  EXPECT_EQ(sandbox.info().status, SandboxStatus::stopped);
  set_variable("API_KEY", "two\nlines");
  EXPECT_FAILS(invalid_input, "line break", sandbox.start());

  set_variable("API_KEY", key);
  sandbox.start();
  EXPECT_EQ(call(sandbox, "/guarded"), "welcome");
  EXPECT_EQ(call(sandbox.fork().at(0), "/guarded"), "welcome");
}

}  // namespace
}  // namespace sandfork::test
