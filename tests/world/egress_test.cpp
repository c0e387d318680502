// Tests allow-all, deny-all and allow lists against real servers.
#include <csignal>

#include "world/world.hpp"

namespace sandfork::test {
namespace {

using Egress = World;

/// Sends from the port that it sends to, and prints what comes back.
std::string echo_udp(const Sandbox& sandbox, const std::string& host, int port, int seconds = 30) {
  const RunResult result = sandbox.run({"python3", "-c", R"(
import socket, sys
host, port, seconds = sys.argv[1:]
family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
s = socket.socket(family, kind)
s.settimeout(int(seconds))
s.bind(("", int(port)))
s.connect(address)
for message in b"ping", b"", b"x" * 1400:
    s.send(message)
    assert s.recv(2000) == message
)",
                                        host, std::to_string(port), std::to_string(seconds)});
  return result.ok() ? "echoed" : "failed";
}

TEST_F(Egress, ByDefaultTheInternetIsOpen) {
  const Sandbox sandbox = create();
  EXPECT_EQ(sandbox.info().network, open_network);
  EXPECT_EQ(get(sandbox, "one.test"), "198.51.100.10");
  EXPECT_EQ(get(sandbox, "198.51.100.11:8080"), "198.51.100.11");
  EXPECT_EQ(get(sandbox, "-k https://two.test"), "198.51.100.11");
  for (const char* way : {"-4 six.test", "-6 six.test", "[2001:db8::10]"})
    EXPECT_EQ(get(sandbox, way), "2001:db8::10") << way;
  for (const char* host : {"two.test", "198.51.100.11", "six.test", "2001:db8::10"})
    EXPECT_EQ(echo_udp(sandbox, host, 7), "echoed") << host;
  EXPECT_THAT(refusals(sandbox), IsEmpty());
}

TEST_F(Egress, NamesAreAnsweredAsOnTheHost) {
  EXPECT_EQ(output_of(create(), {"node", "-e", R"(
    const dns = require("dns").promises;
    (async () => {
      console.log(await dns.lookup("missing.test").catch(error => error.code));
      console.log((await dns.resolveTxt("one.test")).join());
      console.log((await dns.resolveTxt("two.test"))[0].join("").length);  // Too long for UDP.
      console.log(await dns.resolveMx("one.test").catch(error => error.code));
    })())"}),
            "ENOTFOUND\nshort\n800\nENODATA\n");
}

TEST_F(Egress, TheHostsPrivateRecordsAreHiddenUntilThePolicyOpensThem) {
  const Command ask{"node", "-e", R"(
    const dns = require("dns").promises;
    (async () => {
      for (const [name, type] of [
          ["10.0.7.10.in-addr.arpa", "PTR"], ["_db._tcp.one.test", "SRV"], ["private.test", "TXT"],
          ["private.test", "A"], ["wiki.corp", "TXT"], ["private.test", "ANY"],
          ["11.100.51.198.in-addr.arpa", "PTR"], ["_web._tcp.one.test", "SRV"]])
        process.stdout.write(await dns.resolve(name, type).then(all => all.length ? "y" : "n", () => "n"));
    })())"};
  const Sandbox sandbox = create();
  EXPECT_EQ(output_of(sandbox, ask), "nnnnnnyy");
  EXPECT_THAT(refusals(sandbox),
              testing::Contains(HasSubstr("lead to private.test, and 10.7.0.10")));
  sandbox.network().set_policy({NetworkMode::allow_all, {"10.0.0.0/8:5432", "*.corp"}});
  EXPECT_EQ(output_of(sandbox, ask), "yyyyynyy");

  // The name server adds the address of an SRV record's host, unasked.
  EXPECT_EQ(output_of(sandbox, {"python3", "-c", R"(
import socket
s = socket.socket(type=socket.SOCK_DGRAM)
s.sendto(b"id\1\0\0\1" + bytes(6) + b"\3_db\4_tcp\3one\4test\0\0\x21\0\1", ("240.0.0.53", 53))
answer = s.recv(512)
print(b"private" in answer, socket.inet_aton("10.7.0.10") in answer)
)"}),
            "True False\n");
}

TEST_F(Egress, AStreamPassesWholeAndItsEndsAreKept) {
  const std::string bytes = random_bytes(20'000'000);
  for (const NetworkPolicy& policy : {open_network, NetworkPolicy{.allow = {"one.test"}}}) {
    const RunResult result = create({.network = policy})
                                 .run({"python3", "-c", R"(
import shutil, socket, sys, threading
s = socket.create_connection(("one.test", 25))
assert s.recv(6) == b"hello\n"
s.sendall(b"ping")
assert s.recv(4) == b"ping"
def send():
    s.sendall(b"\0" + sys.stdin.buffer.read())
    s.shutdown(socket.SHUT_WR)
threading.Thread(target=send).start()
shutil.copyfileobj(s.makefile("rb"), sys.stdout.buffer)
)"},
                                      {.input = bytes, .max_output = 1U << 25U});
    EXPECT_TRUE(result.out == "\0"s + bytes + "bye\n") << result.err;
  }
}

TEST_F(Egress, BytesThatCameBeforeAResetAreDelivered) {
  // The client's writes reach a server that has closed, which resets the connection.
  EXPECT_EQ(output_of(create(), {"python3", "-c", R"(
import contextlib, socket, time
s = socket.create_connection(("one.test", 26))
total = 0
with contextlib.suppress(ConnectionResetError):
    while data := s.recv(20000):
        total += len(data)
        time.sleep(0.005)
        with contextlib.suppress(OSError):
            s.send(b"x")
print(total)
)"}),
            "2000000\n");
}

TEST_F(Egress, WhatIsNotTheInternetIsClosedUntilItIsAllowed) {
  const std::vector<std::array<std::string, 3>> closed{
      {"10.7.0.10", "10.0.0.0/8", "a private address"},
      {"private.test", "private.test", "a private address"},
      {"private.test", "10.7.0.10", "a private address"},
      {"[::ffff:10.7.0.10]", "10.7.0.10:80", "a private address"},
      {"carrier.test", "*.test", "a private address"},
      {"[fd77::10]", "fd77::/16", "a private address"},
      {"private6.test", "[fd77::10]:80", "a private address"},
      {"198.51.100.1", "198.51.100.0/24", "an address of the host"},
      {"[2001:db8::1]", "2001:db8::1", "an address of the host"},
      {"host.test", "host.test:80", "an address of the host"},
      {"loopback.test", "loopback.test", "an address of the host"}};
  for (const auto& [host, entry, reason] : closed) {
    const Sandbox sandbox =
        create({.network = {{NetworkMode::allow_all, {"*", "0.0.0.0/0", "::/0"}}}});
    EXPECT_EQ(get(sandbox, host + "/closed"), "failed") << host;
    EXPECT_THAT(refusals(sandbox), ElementsAre(HasSubstr(reason))) << host;
    sandbox.network().set_policy({NetworkMode::allow_all, {entry}});
    EXPECT_NE(get(sandbox, host), "failed") << host;
    EXPECT_EQ(get(sandbox, "two.test"), "198.51.100.11");
  }
  EXPECT_THAT(log("requests.log"), Not(HasSubstr("/closed")));

  const Sandbox sandbox = create();
  EXPECT_EQ(get(sandbox, "mixed.test"), "2001:db8::10");
  EXPECT_EQ(echo_udp(sandbox, "private.test", 7, 1), "failed");
  EXPECT_THAT(refusals(sandbox), ElementsAre("dns private.test:0 10.7.0.10 is a private address"));
  sandbox.network().set_policy({NetworkMode::allow_all, {"private.test:80"}});
  EXPECT_EQ(echo_udp(sandbox, "private.test", 7, 1), "failed");
  EXPECT_EQ(refusals(sandbox).back(), "udp private.test:7 10.7.0.10 is a private address");
}

TEST_F(Egress, AnotherSandboxIsClosed) {
  const Sandbox server = create();
  server.processes().start("python3 -m http.server 8000");
  const std::string url = server.ports().expose(8000).url;
  ASSERT_TRUE(eventually([&] { return run_on_host("curl -f " + url).status == 0; }));
  const Sandbox client = create();
  const std::string target = "loopback.test" + url.substr(url.rfind(':'));
  EXPECT_EQ(get(client, target), "failed");
  client.network().set_policy({.allow = {target}});
  EXPECT_THAT(get(client, target), HasSubstr("Directory listing"));
}

TEST_F(Egress, UnderDenyAllNoNameLeaves) {
  const Sandbox born_closed = create({.network = NetworkPolicy{}});
  const Sandbox closed_later = create();
  ASSERT_EQ(get(closed_later, "one.test"), "198.51.100.10");
  closed_later.network().set_policy({});
  for (const Sandbox* sandbox : {&born_closed, &closed_later}) {
    EXPECT_EQ(get(*sandbox, "leak.test"), "failed");
    EXPECT_THAT(sandbox->run({"bash", "-c", ": </dev/tcp/198.51.100.10/80"}).err,
                HasSubstr("unreachable"));
    EXPECT_THAT(sandbox->run({"bash", "-c", ": </dev/udp/198.51.100.53/53"}).err,
                HasSubstr("unreachable"));
  }
  EXPECT_THAT(lookups(), testing::AllOf(HasSubstr("one.test"), Not(HasSubstr("leak"))));
  EXPECT_FALSE(relay_of(born_closed));
}

TEST_F(Egress, AnAllowListLetsThroughWhatItNamesAndTellsOfTheRest) {
  const Sandbox sandbox =
      create({.network = {{.allow = {"One.Test.:80", "*.one.test", "2001:db8::/64"},
                           .deny = {"b.one.test"}}}});
  for (const char* target : {"one.test", "a.one.test:8080", "--noproxy '*' ONE.test."})
    EXPECT_EQ(get(sandbox, target), "198.51.100.10") << target;
  EXPECT_EQ(get(sandbox, "[2001:db8::10]"), "2001:db8::10");
  EXPECT_EQ(echo_udp(sandbox, "a.one.test", 7), "echoed");

  for (const char* target : {"two.test", "one.test:8080", "one.test:8080", "b.one.test",
                             "198.51.100.10", "-x 198.51.100.11:3128 one.test"}) {
    EXPECT_EQ(get(sandbox, target), "failed") << target;
  }
  EXPECT_EQ(echo_udp(sandbox, "198.51.100.53", 53, 1), "failed");
  EXPECT_THAT(refusals(sandbox), ElementsAre("dns two.test:0 not on the allow list",
                                             "tcp one.test:8080 not on the allow list",
                                             "dns b.one.test:0 denied by b.one.test",
                                             "tcp 198.51.100.10:80 not on the allow list",
                                             "tcp 198.51.100.11:3128 not on the allow list",
                                             "udp 198.51.100.53:53 not on the allow list"));
  EXPECT_EQ(sandbox.network().status().refused.at(1).count, 2U);
  EXPECT_FALSE(sandbox.network().status().refused.at(1).is_outage);
  EXPECT_THAT(lookups(), testing::AllOf(Not(HasSubstr("two.test")), Not(HasSubstr("b.one.test"))));
}

TEST_F(Egress, ADenyWins) {
  const Sandbox sandbox = create({.network = {{NetworkMode::allow_all,
                                               {"two.test"},
                                               {"198.51.100.11/32", "fronted.test", "*:8080"}}}});
  EXPECT_EQ(get(sandbox, "one.test"), "198.51.100.10");
  EXPECT_EQ(get(sandbox, "-H 'Host: other.test' one.test"), "198.51.100.10");
  for (const char* target :
       {"two.test", "fronted.test", "one.test:8080", "-H 'Host: fronted.test' 198.51.100.10",
        "-k --connect-to ::one.test: https://fronted.test"}) {
    EXPECT_EQ(get(sandbox, target), "failed") << target;
  }
}

TEST_F(Egress, AnAllowedNameIsNoWayToAnotherServerName) {
  const Sandbox sandbox = create({.network = {{.allow = {"one.test"}}}});
  EXPECT_EQ(get(sandbox, "-k https://one.test one.test:8080 -d body one.test:8080"),
            "198.51.100.10198.51.100.10198.51.100.10");
  const std::string another = " it asked for another server name, 'fronted.test'";
  const std::vector<std::pair<std::string, std::string>> ways{
      {"-k --connect-to ::one.test: https://fronted.test/hidden", "443" + another},
      {"-H 'Host: fronted.test' one.test/hidden", "80" + another},
      {"one.test:8080 --next -H 'Host: fronted.test' one.test:8080/hidden", "8080" + another},
      {"--request-target http://fronted.test/hidden one.test", "80" + another},
      {"-x one.test:3128 -k https://fronted.test/hidden", "3128" + another},
      {"--http2-prior-knowledge one.test/hidden", "80 HTTP/2 without TLS hides the server name"}};
  for (const auto& [way, refusal] : ways) {
    EXPECT_EQ(get(sandbox, way), "failed") << way;
    EXPECT_EQ(refusals(sandbox).back(), "tcp one.test:" + refusal);
  }
  sandbox.run({"python3", "-c", R"(
import socket
s = socket.create_connection(("one.test", 80))
s.sendall(b"GET /hidden HTTP/1.1\r\nHost: fronted.test\r\n")
s.shutdown(socket.SHUT_WR)
s.recv(1)
)"});
  EXPECT_THAT(refusals(sandbox).back(), HasSubstr("in the middle of its head"));
  EXPECT_EQ(echo_udp(sandbox, "one.test", 443, 1), "failed");
  EXPECT_THAT(log("requests.log"), Not(HasSubstr("hidden")));
  EXPECT_THAT(refusals(sandbox).back(), HasSubstr("QUIC"));
}

TEST_F(Egress, AChangeOfPolicyEndsOnlyWhatItForbids) {
  const Sandbox sandbox = create({.network = NetworkPolicy{}});
  sandbox.network().set_policy(open_network);
  Process client = sandbox.processes().start({"python3", "-uc", R"(
import socket
tcp = [socket.create_connection((host, 25)) for host in ("one.test", "two.test")]
tcp.append(socket.create_connection(("one.test", 80)))
tcp[2].sendall(b"HEAD / HTTP/1.1\r\nHost: fronted.test\r\n\r\n")
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.connect(("two.test", 7))
udp.send(b"before")
print([s.recv(999) for s in (*tcp, udp)])
input()
udp.settimeout(1)
for s in *tcp, udp:
    try:
        s.send(b"after")
        print(s.recv(5))
    except OSError as error:
        print(type(error).__name__)
)"},
                                             {.open_stdin = true});
  std::string first;
  while (!first.ends_with('\n')) first += client.read().value_or(Output{.bytes = "\n"}).bytes;
  ASSERT_THAT(first, HasSubstr("before"));
  sandbox.network().set_policy({.allow = {"one.test"}});
  client.write("\n");
  EXPECT_EQ(client.wait().out,
            "b'after'\nConnectionResetError\nConnectionResetError\nTimeoutError\n");
}

TEST_F(Egress, APolicyOutlastsSnapshotsAndRestartsAndGoesToForks) {
  const Sandbox sandbox = create();
  const auto is_narrow = [&](const Sandbox& which) {
    return get(which, "one.test") == "198.51.100.10" && get(which, "two.test") == "failed";
  };
  sandbox.network().set_policy({.allow = {"one.test"}});
  EXPECT_TRUE(is_narrow(sandbox.fork().at(0)));
  EXPECT_TRUE(is_narrow(sandbox));
  sandbox.stop();
  sandbox.start();
  EXPECT_TRUE(is_narrow(sandbox));
  sandbox.stop();
  sandbox.network().set_policy(open_network);
  sandbox.start();
  EXPECT_EQ(get(sandbox, "two.test"), "198.51.100.11");
}

TEST_F(Egress, TheRelaysDeathClosesTheNetwork) {
  const Sandbox sandbox = create({.network = {{.allow = {"one.test"}}}, .host_ports = {{8080}}});
  EXPECT_FALSE(relay_of(sandbox));
  ASSERT_EQ(get(sandbox, "one.test localhost:8080"), "198.51.100.10127.0.0.1");
  ASSERT_EQ(::kill(relay_of(sandbox).value_or(INT_MAX), SIGKILL), 0);
  ASSERT_TRUE(eventually([&] { return !relay_of(sandbox); }));
  for (const char* target : {"one.test", "two.test", "198.51.100.10", "localhost:8080"})
    EXPECT_EQ(get(sandbox, target), "failed") << target;
  EXPECT_THAT(sandbox.network().status().fault, HasSubstr("its relay has ended"));
  EXPECT_FAILS(unavailable, "set its policy again", sandbox.ports().expose(80));

  sandbox.network().set_policy({.allow = {"two.test"}});
  EXPECT_EQ(get(sandbox, "two.test localhost:8080"), "198.51.100.11127.0.0.1");
  EXPECT_EQ(get(sandbox, "one.test"), "failed");
}

TEST_F(Egress, TheRelayHasNoRightsAndEndsWithItsSandbox) {
  const std::vector<std::function<void(const Sandbox&)>> ends{
      &Sandbox::stop, &Sandbox::destroy, [](const Sandbox& sandbox) {
        ::kill(sandbox.raw<LocalSandbox>().keeper_pid().value_or(INT_MAX), SIGKILL);
      }};
  for (const auto& end : ends) {
    const Sandbox sandbox = create();
    ASSERT_EQ(get(sandbox, "one.test"), "198.51.100.10");
    const fs::path relay = "/proc/" + std::to_string(relay_of(sandbox).value_or(0));
    for (const auto& thread : fs::directory_iterator(relay / "task")) {
      EXPECT_THAT(
          read_host_file(thread.path() / "status"),
          testing::AnyOf(
              IsEmpty(),
              testing::AllOf(HasSubstr("CapPrm:\t0000000000000000"),
                             Not(HasSubstr("Uid:\t" + std::to_string(::getuid()) + "\t")))));
    }
    end(sandbox);
    EXPECT_TRUE(eventually([&] { return read_host_file(relay / "cmdline").empty(); }));
  }
}

TEST_F(Egress, ConnectionsAreLimitedAndTakeNoneOfTheSandboxsProcesses) {
  const Sandbox sandbox = create({.limits = {.pids = 8}});
  EXPECT_EQ(output_of(sandbox, {"python3", "-c", R"(
import os, socket
held = []
try:
    while len(held) < 1100:
        s = socket.create_connection(("198.51.100.10", 25))
        s.recv(6)
        held.append(s)
except ConnectionResetError:
    print(len(held), os.system("true"))
)"}),
            "1024 0\n");
  EXPECT_THAT(refusals(sandbox), ElementsAre(HasSubstr("1024 connections")));
  EXPECT_TRUE(eventually([&] { return get(sandbox, "one.test") == "198.51.100.10"; }));
}

TEST_F(Egress, FewDescriptorsMeanFewerConnections) {
  const HostResult result =
      run_on_host("ulimit -n 1024; " + built_program("sandfork") + " run -i -- python3", R"(
import socket
held = []
while len(held) < 700:
    held.append(socket.create_connection(("198.51.100.10", 25)))
    held[-1].recv(6)
)");
  EXPECT_THAT(result.err, HasSubstr("the sandbox has 42 connections open"));
}

TEST_F(Egress, PingIsNeitherCarriedNorAnsweredInside) {
  EXPECT_EQ(output_of(create(), {"python3", "-c", R"(
import socket
for host in "127.0.0.1", "198.51.100.10":
    s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM, socket.IPPROTO_ICMP)
    s.settimeout(1)
    s.sendto(b"\x08" + bytes(7), (host, 0))
    try:
        print(len(s.recv(64)))
    except TimeoutError:
        print("nothing")
)"}),
            "8\nnothing\n");
}

TEST_F(Egress, TheCommandLineSetsShowsAndExplains) {
  const HostResult result = run_on_host("PATH=" + built_program("") + R"(:$PATH; set -e
    box=$(sandfork create --allow one.test); trap 'sandfork rm $box' EXIT
    try() { for host; do sandfork exec $box -- curl -s $host >/dev/null && echo -n yes, || echo -n no,; done; echo; }
    try one.test two.test
    sandfork inspect $box | grep -E '^(allow|refused)' | tr -s ' '
    sandfork network $box --deny one.test; try one.test two.test
    sandfork network $box --allow two.test; try one.test two.test
    sandfork network $box --network allow-all --deny two.test
    sandfork network $box --add --allow private.test
    try one.test two.test private.test
    sandfork inspect $box --json | jq -c '.network | [.mode, .allow, .deny, .refused[0].host]'
    sandfork run --deny two.test -- curl -s two.test || echo $?)");
  EXPECT_EQ(result.out,
            "yes,no,\nallow one.test\nrefused two.test (dns, 2 times): not on the allow list\n"
            "no,no,\nno,yes,\nyes,no,yes,\n"
            R"(["allow-all",["private.test"],["two.test"],"one.test"])"
            "\n6\n");
  EXPECT_EQ(result.err,
            "sandfork: no longer on the allow list: one.test\n"
            "sandfork: no longer on the deny list: one.test\n"
            "sandfork: no longer on the allow list: two.test\n"
            "sandfork: refused two.test (dns, 2 times): denied by two.test\n");
}

}  // namespace
}  // namespace sandfork::test
