// Tests the check of which user is at the other end of a connection on the loopback.
#include "base/net/trusted_peers.hpp"

#include <array>

#include "base/http/server.hpp"
#include "base/net/socket.hpp"
#include "base/wait.hpp"
#include "support/stranger.hpp"

namespace sandfork::test {
namespace {

class TrustedPeersTest : public testing::Test {
 protected:
  TrustedPeersTest() { bind_to(listener, {IpAddress::loopback(AF_INET), 0}); }

  Fd connect() const { return connect_to_any(std::array{IpAddress::loopback(AF_INET)}, port()); }
  Fd accept() const {
    wait_for(listener.get(), POLLIN, {.deadline = deadline_after(60s)});
    return accept_from(listener);
  }
  std::uint16_t port() const { return local_endpoint(listener).port; }

  const TrustedPeers peers{std::nullopt};
  const Fd listener = make_socket(AF_INET, SOCK_STREAM);
};

TEST_F(TrustedPeersTest, OurOwnClientIsKnownEvenIfItHasFinishedSending) {
  EXPECT_NO_THROW(TrustedPeers::require_available(listener));
  const Fd client = connect();
  ::shutdown(client.get(), SHUT_WR);
  const Fd accepted = accept();
  EXPECT_EQ(peers.describe_untrusted(accepted.get()), std::nullopt);
  EXPECT_NE(TrustedPeers(Fd(), peers.users()).describe_untrusted(accepted.get()), std::nullopt);
}

// The kernel says that what is left of a closed socket belongs to root.
TEST_F(TrustedPeersTest, AnotherUserThatHasClosedIsNotTakenForRoot) {
  NEEDS_STRANGER();
  run_as_stranger("bash -c 'echo words >/dev/tcp/127.0.0.1/" + std::to_string(port()) + "'");
  const Fd accepted = accept();
  EXPECT_TRUE(eventually([&] {
    const std::string stranger = peers.describe_untrusted(accepted.get()).value_or("");
    EXPECT_NE(stranger, "");
    return stranger.find("unknown") != std::string::npos;
  }));
}

TEST_F(TrustedPeersTest, TheLoopbackServerAnswersNoOtherUserWhoHasItsUrl) {
  NEEDS_STRANGER();
  const http::LoopbackServer server(
      [](const auto&, const auto&) { return http::Response{.body = "private"}; });
  const std::string command = "curl -s --noproxy '*' " + server.url() + "/";
  EXPECT_EQ(run_on_host(command).out, "private");
  EXPECT_EQ(run_as_stranger(command).out, "");
}

}  // namespace
}  // namespace sandfork::test
