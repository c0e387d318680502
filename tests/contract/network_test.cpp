// What needs no network but the host's loopback. The rest is in tests/world.
#include "base/socket.hpp"
#include "base/wait.hpp"
#include "contract/contract.hpp"

namespace sandfork::test {
namespace {

TEST_P(Contract, AMalformedPolicyIsRefusedWithItsEntry) {
  NEEDS(network);
  const Sandbox sandbox = create();
  EXPECT_FAILS(invalid_input, "'a b'", create({.network = {{.allow = {"good.test", "a b"}}}}));
  EXPECT_FAILS(invalid_input, "'10.0.0.0/33'",
               sandbox.network().set_policy({NetworkMode::allow_all, {}, {"10.0.0.0/33"}}));
  EXPECT_FAILS(invalid_input, "4096",
               sandbox.network().set_policy({.allow = std::vector(4097, "a.test"s)}));
  EXPECT_EQ(sandbox.info().network, NetworkPolicy{});
}

TEST_P(Contract, ACopyHasTheNetworkOfItsSourceUnlessThatIsOverridden) {
  NEEDS(network);
  NEEDS(host_ports);
  NEEDS(snapshot);
  const Sandbox source = create({.host_ports = {{5432, 80, 80}}});
  const NetworkPolicy narrow{.allow = {"*.a.test:443"}, .deny = {"b.a.test"}};
  provider.connect(source.id()).network().set_policy(narrow);
  EXPECT_EQ(source.info().network, narrow);

  const Snapshot saved = snapshot_of(source);
  const SandboxInfo same = create({.from = saved}).info();
  EXPECT_EQ(same.network, narrow);
  EXPECT_THAT(same.host_ports, ElementsAre(80, 5432));
  const SandboxInfo other =
      create({.from = saved, .network = NetworkPolicy{}, .host_ports = std::vector<HostPort>()})
          .info();
  EXPECT_EQ(other.network, NetworkPolicy{});
  EXPECT_THAT(other.host_ports, IsEmpty());
}

TEST_P(Contract, AMistakeInASecretIsNamedAndNoKeyIsRepeated) {
  NEEDS(broker);
  const auto with = [&](const std::vector<Secret>& secrets, const Env& env = {}) {
    create({.env = env, .secrets = secrets});
  };
  const std::string url = "https://a.test";
  EXPECT_FAILS(invalid_input, "export NO_SUCH_KEY", with({{"NO_SUCH_KEY", url}}));
  EXPECT_FAILS(invalid_input, "https://", with({{"PATH", "a.test"}}));
  EXPECT_FAILS(invalid_input, "two secrets set PATH", with({{"PATH", url}, {"PATH", url}}));
  EXPECT_FAILS(invalid_input, "sets PATH_URL", with({{"PATH", url}}, {{"PATH_URL", ""}}));
  for (const Secret& secret : {Secret{"sk-hush", url},
                               {"KEY=hush", url},
                               {"PATH", "https://u:hush@a.test"},
                               {"PATH", url + "?key=hush"}}) {
    EXPECT_THAT([&] { with({secret}); }, testing::ThrowsMessage<Error>(Not(HasSubstr("hush"))));
  }
  EXPECT_THAT(ours(), IsEmpty());
}

TEST_P(Contract, AHostPortIsOnLocalhostAndItsNeighbourIsNot) {
  NEEDS(host_ports);
  const std::array listeners{make_socket(AF_INET, SOCK_STREAM), make_socket(AF_INET, SOCK_STREAM)};
  for (const Fd& listener : listeners) bind_to(listener, {IpAddress::loopback(AF_INET), 0});
  const std::uint16_t port = local_endpoint(listeners[0]).port;
  const Sandbox sandbox = create({.host_ports = {{port}}});
  const auto read_from = [](const std::string& host, int number) {
    return Command{"bash", "-c", "cat </dev/tcp/" + host + "/" + std::to_string(number)};
  };
  for (const char* host : {"localhost", "127.0.0.1", "::1"}) {
    Process client = sandbox.processes().start(read_from(host, port));
    ASSERT_TRUE(wait_for(listeners[0].get(), POLLIN, {.deadline = deadline_after(60s)}));
    write_all(accept_from(listeners[0]).get(), "hello", "a socket");
    EXPECT_EQ(client.wait().out, "hello");
  }
  EXPECT_THAT(sandbox.run(read_from("localhost", local_endpoint(listeners[1]).port)).err,
              HasSubstr("refused"));
}

TEST_P(Contract, AnExposedPortServesHttpAndWebSocket) {
  NEEDS(ports);
  const Sandbox sandbox = create();
  const ExposedPort exposed = sandbox.ports().expose(8000);
  const auto fetch = [](const ExposedPort& port, const std::string& path) {
    std::string line = "curl -sf --noproxy '*' " + port.url + path;
    for (const auto& [name, value] : port.headers)
      line.append(" -H '" + name).append(": " + value + "'");
    return run_on_host(line);
  };
  EXPECT_NE(fetch(exposed, "").status, 0);
  EXPECT_EQ(sandbox.ports().expose(8000).url, exposed.url);
  EXPECT_FAILS(invalid_input, "not 0", sandbox.ports().expose(0));

  sandbox.files().write("page", "text");
  const Process web = start_until_ready(sandbox,
                                        "grep -q . /proc/net/if_inet6 && at=::1; python3 -u -m "
                                        "http.server --bind ${at:-127.0.0.1} 8000");
  EXPECT_EQ(fetch(exposed, "/page").out, "text");
  EXPECT_EQ(fetch({8000, exposed.url}, "/page").out == "text",
            !has(Capability::ports, CapabilityMode::authenticated));

  sandbox.files().upload("/usr/lib/python3/dist-packages/websockets", "websockets");
  // A service may keep the ports below 1024 to itself.
  const std::uint16_t number = has(Capability::ports, CapabilityMode::loopback) ? 80 : 8080;
  const Process echo = start_until_ready(sandbox, {"python3", "-uc", R"(
import asyncio, sys, websockets
async def shout(client):
    async for message in client:
        await client.send(message.upper())
async def main():
    async with websockets.serve(shout, "127.0.0.1", int(sys.argv[1])):
        print("ready")
        await asyncio.Future()
asyncio.run(main())
)",
                                                   std::to_string(number)});
  const ExposedPort socket = sandbox.ports().expose(number);
  std::string arguments = "ws" + socket.url.substr(4);
  for (const auto& [name, value] : socket.headers)
    arguments.append(" '" + name).append("=" + value + "'");
  const HostResult client = run_on_host("/usr/bin/python3 - " + arguments, R"(
import asyncio, sys, websockets
async def main():
    headers = [each.split("=", 1) for each in sys.argv[2:]]
    async with websockets.connect(sys.argv[1], extra_headers=headers) as server:
        for message in "one", "two":
            await server.send(message)
            print(await server.recv())
asyncio.run(main())
)");
  EXPECT_EQ(client.out, "ONE\nTWO\n") << client.err;
  EXPECT_EQ(sandbox.network().status().exposed.size(), 2U);

  if (!has(Capability::stop)) return;
  sandbox.stop();
  if (has(Capability::ports, CapabilityMode::loopback)) {
    EXPECT_EQ(fetch(exposed, "").status, 7);  // Nobody listens.
  }
  EXPECT_FAILS(conflict, "stopped", sandbox.ports().expose(8000));
}

}  // namespace
}  // namespace sandfork::test
