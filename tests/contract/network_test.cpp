// Tests the network features that need only the host's loopback. The rest are in tests/world.
#include "base/net/socket.hpp"
#include "base/wait.hpp"
#include "contract/contract.hpp"
#include "support/stranger.hpp"

namespace sandfork::test {
namespace {

constexpr const char* kCurl = "curl -sf --noproxy '*' ";

/// Returns what the server of `serve_page` answers at that URL, or nothing.
std::string page_at(const std::string& url) { return run_on_host(kCurl + url + "/page").out; }

std::string serve_page(const Sandbox& sandbox) {
  sandbox.files().write("page", "text");
  return "python3 -u -m http.server --bind 127.0.0.1 8000";
}

std::uint16_t port_of(const std::string& url) {
  return static_cast<std::uint16_t>(std::stoi(url.substr(url.rfind(':') + 1)));
}

Fd listen_on_loopback(std::uint16_t port = 0) {
  Fd listener = make_socket(AF_INET, SOCK_STREAM);
  turn_on(listener, SOL_SOCKET, SO_REUSEADDR);
  bind_to(listener, {IpAddress::loopback(AF_INET), port});
  return listener;
}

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

TEST_P(Contract, APolicyOfDeniesAloneAddsToThePolicyInForce) {
  NEEDS_MODE(network_rules, full);
  NEEDS(network_change);
  NEEDS(snapshot);
  const NetworkPolicy more{.deny = {"198.51.100.7"}};
  EXPECT_EQ(create({.network = more}).info().network,
            (NetworkPolicy{NetworkMode::allow_all, {}, more.deny}));

  const Sandbox listed =
      create({.network = {{.allow = {"198.51.100.0/24"}, .deny = {"198.51.100.6"}}}});
  const NetworkPolicy both{
      NetworkMode::deny_all, {"198.51.100.0/24"}, {"198.51.100.6", "198.51.100.7"}};
  EXPECT_EQ(create({.from = snapshot_of(listed), .network = more}).info().network, both);
  for (int times = 0; times < 2; ++times) listed.network().set_policy(more);
  EXPECT_EQ(listed.info().network, both);
  EXPECT_EQ(listed.info().network.mode, NetworkMode::deny_all);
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
                               {"PATH", url, "hush hush"},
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

TEST_P(Contract, AHostPortCanBeMappedAddedAndRemoved) {
  NEEDS(host_ports);
  const std::array listeners{listen_on_loopback(), listen_on_loopback()};
  const std::array ports{local_endpoint(listeners[0]).port, local_endpoint(listeners[1]).port};
  const Sandbox sandbox = create({.host_ports = {{HostPort::mapped(ports[0], 81)}}});
  const auto start_reading = [&](int inside) {
    return sandbox.processes().start(
        {"bash", "-c", "cat </dev/tcp/127.0.0.1/" + std::to_string(inside)});
  };
  const auto accept = [](const Fd& listener) {
    EXPECT_TRUE(wait_for(listener.get(), POLLIN, {.deadline = deadline_after(60s)}));
    return accept_from(listener);
  };
  const auto expect_way = [&](int inside, const Fd& listener) {
    Process client = start_reading(inside);
    write_all(accept(listener).get(), "hello", "a socket");
    EXPECT_EQ(client.wait().out, "hello") << inside;
  };
  sandbox.network().add_host_port(HostPort::mapped(ports[1], 82));  // Before a relay runs.
  expect_way(81, listeners[0]);
  expect_way(82, listeners[1]);
  sandbox.network().add_host_port(HostPort::mapped(ports[1], 81));
  sandbox.network().add_host_port(HostPort::mapped(ports[0], 83));
  expect_way(81, listeners[1]);
  expect_way(83, listeners[0]);

  Process client = start_reading(82);
  const Fd held = accept(listeners[1]);
  sandbox.network().remove_host_port(82);
  EXPECT_THAT(client.wait().err, HasSubstr("reset"));
  EXPECT_THAT(start_reading(82).wait().err, HasSubstr("refused"));

  const Process server = start_until_ready(sandbox, serve_page(sandbox));
  EXPECT_THROW(sandbox.network().add_host_port(HostPort::mapped(ports[0], 8000)), Error);
  sandbox.stop();
  sandbox.network().remove_host_port(83);
  sandbox.network().add_host_port(HostPort::mapped(ports[0], 84));
  sandbox.start();
  expect_way(84, listeners[0]);
  EXPECT_THAT(sandbox.info().host_ports,
              ElementsAre(HostPort::mapped(ports[1], 81), HostPort::mapped(ports[0], 84)));
  EXPECT_FAILS(invalid_input, "two host ports",
               create({.host_ports = {{HostPort(1), HostPort::mapped(2, 1)}}}));
}

TEST_P(Contract, AnExposedPortIsClosedToOtherUsersUnlessItIsForAny) {
  NEEDS_MODE(ports, loopback);
  NEEDS_STRANGER();
  const Sandbox sandbox = create();
  const Process web = start_until_ready(sandbox, serve_page(sandbox));
  const std::string url = sandbox.ports().expose(8000).url;
  const auto for_stranger = [&] { return run_as_stranger(kCurl + url + "/page").out; };
  EXPECT_EQ(page_at(url), "text");
  EXPECT_EQ(for_stranger(), "");

  const Sandbox neighbour =
      create_sandbox({.provider = local(), .host_ports = {{HostPort::mapped(port_of(url), 80)}}});
  EXPECT_EQ(neighbour.run(kCurl + "localhost/page"s).out, "text");

  EXPECT_EQ(sandbox.ports().expose(8000, {.any_user = true}).url, url);
  EXPECT_TRUE(sandbox.ports().expose(8000, {.until_stop = true}).any_user);
  EXPECT_TRUE(sandbox.network().status().exposed.at(0).any_user);
  EXPECT_EQ(for_stranger(), "text");
  EXPECT_EQ(sandbox.ports().expose(8000).url, url);
  EXPECT_EQ(for_stranger(), "");
  EXPECT_EQ(page_at(url), "text");
}

TEST_P(Contract, AnExposedPortIsChosenOutlastsARestartAndIsClosed) {
  NEEDS_MODE(ports, loopback);
  const Sandbox sandbox = create();
  const std::string command = serve_page(sandbox);
  Fd taken = listen_on_loopback();
  const std::uint16_t chosen = local_endpoint(taken).port;
  EXPECT_FAILS(conflict, "in use", sandbox.ports().expose(8000, {.listen = chosen}));
  EXPECT_THAT(sandbox.network().status().exposed, IsEmpty());
  taken.reset();
  const std::string first = sandbox.ports().expose(8000).url;
  const std::string url = sandbox.ports().expose(8000, {.listen = chosen}).url;
  EXPECT_EQ(port_of(url), chosen);
  EXPECT_NO_THROW(listen_on_loopback(port_of(first)));
  sandbox.ports().expose(8001, {.until_stop = true});

  sandbox.stop();
  const Sandbox copy = create({.from = snapshot_of(sandbox)});
  EXPECT_THAT(copy.network().status().exposed, IsEmpty());
  sandbox.start();
  start_until_ready(sandbox, command);
  EXPECT_EQ(page_at(url), "text");
  EXPECT_THAT(sandbox.network().status().exposed,
              ElementsAre(testing::Field(&ExposedPort::fault, "")));

  // Another program takes the port while the sandbox is stopped.
  sandbox.stop();
  taken = listen_on_loopback(chosen);
  sandbox.start();
  EXPECT_THAT(sandbox.network().status().exposed.at(0).fault, HasSubstr("expose the port again"));
  taken.reset();
  EXPECT_EQ(sandbox.ports().expose(8000).url, url);

  for (int times = 0; times < 2; ++times) sandbox.ports().close(8000);
  EXPECT_NO_THROW(listen_on_loopback(chosen));
  sandbox.stop();
  sandbox.start();
  EXPECT_THAT(sandbox.network().status().exposed, IsEmpty());
}

TEST_P(Contract, AServiceRefusesTheOptionsOfALoopbackPort) {
  NEEDS(ports);
  if (has(Capability::ports, CapabilityMode::loopback)) GTEST_SKIP() << "it has those options";
  const Sandbox sandbox = create();
  EXPECT_FAILS(unsupported, "choosing the host's port",
               sandbox.ports().expose(8000, {.listen = 8000}));
  EXPECT_FAILS(unsupported, "closing a port", sandbox.ports().close(8000));
  if (has(Capability::ports, CapabilityMode::authenticated)) {
    EXPECT_FAILS(unsupported, "any user", sandbox.ports().expose(8000, {.any_user = true}));
  }
}

TEST_P(Contract, APublicPortMustBeAskedFor) {
  NEEDS_MODE(ports, public_url);
  const Sandbox sandbox = create();
  EXPECT_FAILS(unsupported, "--any-user", sandbox.ports().expose(8000));
  EXPECT_FAILS(unsupported, "--any-user", sandbox.ports().expose(8000, {.until_stop = true}));
  EXPECT_THAT(sandbox.network().status().exposed, IsEmpty());
  EXPECT_TRUE(sandbox.ports().expose(8000, {.any_user = true}).any_user);
  EXPECT_TRUE(sandbox.network().status().exposed.at(0).any_user);
}

TEST_P(Contract, AnExposedPortServesHttpAndWebSocket) {
  NEEDS(ports);
  const Sandbox sandbox = create();
  const ExposeOptions options{.any_user = has(Capability::ports, CapabilityMode::public_url)};
  const ExposedPort exposed = sandbox.ports().expose(8000, options);
  const auto fetch = [](const ExposedPort& port, const std::string& path) {
    std::string line = "curl -sf --noproxy '*' " + port.url + path;
    for (const auto& [name, value] : port.headers)
      line.append(" -H '" + name).append(": " + value + "'");
    return run_on_host(line);
  };
  EXPECT_NE(fetch(exposed, "").status, 0);
  EXPECT_EQ(sandbox.ports().expose(8000, options).url, exposed.url);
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
  const ExposedPort socket = sandbox.ports().expose(number, options);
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
  EXPECT_FAILS(conflict, "stopped", sandbox.ports().expose(8000, options));
}

}  // namespace
}  // namespace sandfork::test
