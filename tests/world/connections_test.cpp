// Tests how connections end, and what the relay's death does to them.
#include <array>
#include <csignal>

#include "api/home.hpp"
#include "base/log.hpp"
#include "base/net/socket.hpp"
#include "base/wait.hpp"
#include "support/stranger.hpp"
#include "world/world.hpp"

namespace sandfork::test {
namespace {

class Connections : public World {
 protected:
  Connections() { bind_to(listener, {IpAddress::loopback(AF_INET), 0}); }

  std::uint16_t port() const { return local_endpoint(listener).port; }
  Fd accept() const {
    wait_for(listener.get(), POLLIN, {.deadline = deadline_after(60s)});
    return accept_from(listener);
  }
  static Fd connect_to(const std::string& url) {
    return connect_to_any(std::array{IpAddress::loopback(AF_INET)},
                          static_cast<std::uint16_t>(std::stoi(url.substr(url.rfind(':') + 1))));
  }
  /// Returns how many bytes came, followed by `end` or `reset`.
  static std::string read_to_end(const Fd& socket) {
    std::array<char, 65536> buffer{};
    std::size_t total = 0;
    while (wait_for(socket.get(), POLLIN, {.deadline = deadline_after(60s)})) {
      const ssize_t count = ::recv(socket.get(), buffer.data(), buffer.size(), 0);
      if (count <= 0) return std::to_string(total) + (count == 0 ? " end" : " reset");
      total += static_cast<std::size_t>(count);
    }
    return "timeout";
  }
  static void kill_relay(const Sandbox& sandbox) {
    ASSERT_EQ(::kill(relay_of(sandbox).value_or(INT_MAX), SIGKILL), 0);
    ASSERT_TRUE(eventually([&] { return !sandbox.network().status().fault.empty(); }));
  }

  const Fd listener = make_socket(AF_INET, SOCK_STREAM);
};

TEST_F(Connections, TheRelaysDeathResetsBothEndsOfEach) {
  set_variable("API_KEY", "sk-world-0123456789abcdef");
  const Sandbox sandbox = create({.host_ports = {{HostPort::mapped(port(), 81)}},
                                  .secrets = {{{"API_KEY", "http://one.test"}}}});
  const std::string url = sandbox.ports().expose(8000).url;
  Process inside = sandbox.processes().start({"python3", "-uc", R"(
import os, socket, urllib.parse
server = socket.create_server(("127.0.0.1", 8000))
out = socket.create_connection(("one.test", 25))
out.recv(6)
# Only the end of the connection ends a response in HTTP/1.0.
broker = socket.create_connection(("127.0.0.1", urllib.parse.urlparse(os.environ["API_KEY_URL"]).port))
broker.sendall(b"GET /events HTTP/1.0\r\n\r\n")
broker.recv(1)
host = socket.create_connection(("127.0.0.1", 81))
os.write(1, b"listening")
served = server.accept()[0]
host.recv(1), served.recv(1)
os.write(1, b"connected")
for s in out, broker, host, served:
    try:
        while s.recv(999):
            pass
        print("end")
    except ConnectionResetError:
        print("reset")
)"});
  ASSERT_EQ(inside.read().value_or(Output{}).bytes, "listening");
  const std::array outside{accept(), connect_to(url)};
  for (const Fd& socket : outside) write_all(socket.get(), "x", "a socket");
  ASSERT_EQ(inside.read().value_or(Output{}).bytes, "connected");
  kill_relay(sandbox);
  EXPECT_EQ(inside.wait().out, "reset\nreset\nreset\nreset\n");
  for (const Fd& socket : outside) EXPECT_EQ(read_to_end(socket), "0 reset");
  run_on_host("curl one.test/release");
}

TEST_F(Connections, WhatWasSentAndClosedArrivesWholeAfterTheSandboxHasGone) {
  const Sandbox sandbox = create({.host_ports = {{HostPort::mapped(port(), 81)}}});
  // That is more than our side takes before it reads, so the rest waits in the relay's socket.
  output_of(sandbox, {"bash", "-c", "head -c 300000 /dev/zero >/dev/tcp/127.0.0.1/81"});
  const Fd upload = accept();
  ASSERT_TRUE(eventually([&] {
    return !run_on_host("ss -Htn state fin-wait-1 state fin-wait-2 dport " + std::to_string(port()))
                .out.empty();
  }));
  sandbox.destroy();
  EXPECT_EQ(read_to_end(upload), "300000 end");
}

TEST_F(Connections, AnExposedPortComesBackWithTheRelayAndReportsOtherUsers) {
  NEEDS_STRANGER();
  const Sandbox sandbox = create();
  sandbox.processes().start("python3 -um http.server 8000").read();
  const std::string url = sandbox.ports().expose(8000).url;
  kill_relay(sandbox);
  EXPECT_NE(run_on_host("curl -f " + url).status, 0);
  EXPECT_EQ(sandbox.network().status().exposed.at(0).fault, "the network is closed");

  sandbox.network().set_policy({});
  EXPECT_EQ(run_on_host("curl -f " + url).status, 0);
  EXPECT_NE(run_as_stranger("curl -f " + url).status, 0);
  EXPECT_THAT(refusals(sandbox),
              ElementsAre(HasSubstr("port 8000 is closed to the user with the id")));
}

TEST_F(Connections, OrdinaryErrorsOfTrafficAreNotLogged) {
  const Sandbox sandbox = create(
      {.network = NetworkPolicy{.deny = {"two.test"}}, .host_ports = {{HostPort::mapped(1, 81)}}});
  for (const char* url : {"one.test:1", "two.test", "localhost:81", "one.test/cut"})
    EXPECT_EQ(get(sandbox, url), "failed") << url;
  EXPECT_THAT(read_host_file(log_path(resolve_home({}))), Not(HasSubstr(sandbox.id())));
}

TEST_F(Connections, TheRelayLogsItsOwnFaultUnderItsSandboxsId) {
  const Sandbox sandbox = create();
  ASSERT_EQ(get(sandbox, "one.test"), "198.51.100.10");
  // The relay's own user may lower its limits, so that it cannot start another thread.
  const std::string relay = std::to_string(relay_of(sandbox).value_or(0));
  const std::string owner = "$(awk '/^Uid/ {print $2}' /proc/" + relay + "/status)";
  const std::string group = "$(awk '/^Gid/ {print $2}' /proc/" + relay + "/status)";
  if (run_on_host("setpriv --clear-groups --reuid " + owner + " --regid " + group +
                  " prlimit --nproc=1 --pid " + relay)
          .status != 0)
    GTEST_SKIP() << "only root can lower the relay's limit on threads";
  EXPECT_EQ(get(sandbox, "198.51.100.10"), "failed");
  EXPECT_TRUE(eventually([&] {
    return read_host_file(log_path(resolve_home({})))
               .find(sandbox.id() + ": cannot start a thread") != std::string::npos;
  }));
}

TEST_F(Connections, TheRelayStopsConnectingForAClientThatHasGone) {
  // With a backlog of 0 and one connection waiting, the kernel ignores further attempts.
  ASSERT_EQ(::listen(listener.get(), 0), 0);
  const Fd waiting = connect_to(":" + std::to_string(port()));
  const auto attempts = [&] {
    return std::ranges::count(
        run_on_host("ss -Htn state syn-sent dport " + std::to_string(port())).out, '\n');
  };
  const Sandbox sandbox = create({.host_ports = {{HostPort::mapped(port(), 81)}}});
  Process clients = sandbox.processes().start({"python3", "-c", R"(
import socket, struct
closes, resets, sends = [socket.create_connection(("127.0.0.1", 81)) for _ in range(3)]
resets.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
sends.sendall(b"words")
input()
)"},
                                              {.open_stdin = true});
  ASSERT_TRUE(eventually([&] { return attempts() == 3; }));
  clients.write("\n");
  // Had they all timed out instead, none would be left.
  ASSERT_TRUE(eventually([&] { return attempts() == 1; }));
  accept();
  EXPECT_EQ(read_to_end(accept()), "5 end");
}

TEST_F(Connections, TheCommandLineExposesMapsAndCloses) {
  const HostResult result = run_on_host("PATH=" + built_program("") + R"(:$PATH; set -e
    db=$(sandfork create); app=$(sandfork create --network deny-all); trap 'sandfork rm $db $app' EXIT
    sandfork port $db 6379 --listen 16379
    sandfork exec -d $db -- python3 -m http.server 6379 >/dev/null
    sandfork network $app --host-port 16379:80
    sandfork exec $app -- curl -sfo /dev/null --retry 60 --retry-delay 1 --retry-all-errors localhost
    sandfork network $app --json | jq -c '.network // . | .host_ports'
    sandfork port $db 6379 --any-user --json | jq -c '[.url, .any_user]'
    sandfork port $db 6379 --close
    sandfork exec $app -- curl -s localhost || echo closed
    sandfork network $app --remove-host-port 80 --json | jq -c '.network // . | .host_ports')");
  EXPECT_EQ(result.out, R"(http://127.0.0.1:16379
["16379:80"]
["http://127.0.0.1:16379",true]
closed
[]
)") << result.err;
}

}  // namespace
}  // namespace sandfork::test
