// Who is at the other end of a connection on the loopback.
#include "base/net/own_peers.hpp"

#include <array>

#include "base/http/server.hpp"
#include "base/net/socket.hpp"
#include "base/wait.hpp"
#include "support/stranger.hpp"

namespace sandfork::test {
namespace {

class OwnPeersTest : public testing::Test {
 protected:
  OwnPeersTest() { bind_to(listener, {IpAddress::loopback(AF_INET), 0}); }

  Fd connect() const { return connect_to_any(std::array{IpAddress::loopback(AF_INET)}, port()); }
  Fd accept() const {
    wait_for(listener.get(), POLLIN, {.deadline = deadline_after(60s)});
    return accept_from(listener);
  }
  std::uint16_t port() const { return local_endpoint(listener).port; }

  const OwnPeers peers{std::nullopt};
  const Fd listener = make_socket(AF_INET, SOCK_STREAM);
};

TEST_F(OwnPeersTest, OurOwnClientIsKnownEvenIfItHasFinishedSending) {
  EXPECT_NO_THROW(OwnPeers::require_available(listener));
  const Fd client = connect();
  ::shutdown(client.get(), SHUT_WR);
  const Fd accepted = accept();
  EXPECT_EQ(peers.stranger_at(accepted.get()), std::nullopt);
  EXPECT_NE(OwnPeers(Fd(), peers.users()).stranger_at(accepted.get()), std::nullopt);
}

// The kernel says that the remains of a closed socket belong to root.
TEST_F(OwnPeersTest, AStrangerThatHasClosedIsNotTakenForRoot) {
  NEEDS_STRANGER();
  run_as_stranger("bash -c 'echo words >/dev/tcp/127.0.0.1/" + std::to_string(port()) + "'");
  const Fd accepted = accept();
  EXPECT_TRUE(eventually([&] {
    const std::string stranger = peers.stranger_at(accepted.get()).value_or("");
    EXPECT_NE(stranger, "");
    return stranger.find("unknown") != std::string::npos;
  }));
}

TEST_F(OwnPeersTest, AServerForAReportOrAScriptAnswersNoStrangerWhoHasItsUrl) {
  NEEDS_STRANGER();
  const http::LoopbackServer server(
      [](const auto&, const auto&) { return http::Response{.body = "private"}; });
  const std::string command = "curl -s --noproxy '*' " + server.url() + "/";
  EXPECT_EQ(run_on_host(command).out, "private");
  EXPECT_EQ(run_as_stranger(command).out, "");
}

}  // namespace
}  // namespace sandfork::test
