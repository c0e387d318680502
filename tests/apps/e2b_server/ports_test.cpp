// Who reaches a sandbox's ports through the server, and how their responses end.
#include "apps/e2b_server/served.hpp"
#include "support/stranger.hpp"

namespace sandfork::test {
namespace {

/// Starts a server in a new sandbox, and returns the command that fetches its page. The page has no
/// length, and at `/cut` it ends in a reset.
std::string serve_a_page(const Served& served) {
  const Json sandbox = served.create();
  const std::string id = sandbox["sandboxID"].text();
  local()
      .connect(id)
      .processes()
      .start({"python3", "-uc", R"(
import socket, struct
server = socket.create_server(("127.0.0.1", 8000))
print("ready")
while True:
    with server.accept()[0] as client:
        is_cut = b"/cut" in client.recv(9999)
        client.sendall(b"HTTP/1.0 200 OK\r\n\r\npage")
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", is_cut, 0))
)"})
      .read();
  return "curl -s --noproxy '*' -H 'Host: 8000-" + id + "." + sandbox["domain"].text() +
         "' 127.0.0.1:" + std::to_string(served.port());
}

TEST(Serve, PortsAreClosedToOtherUsersUnlessItHasADomain) {
  NEEDS_STRANGER();
  const Served ours;
  const std::string fetch = serve_a_page(ours);
  EXPECT_EQ(run_on_host(fetch).out, "page");
  EXPECT_THAT(run_as_stranger(fetch).out, HasSubstr("closed to the user"));
  const Served shared("--domain box.test");
  EXPECT_EQ(run_as_stranger(serve_a_page(shared)).out, "page");
}

TEST(Serve, AResponseFromAPortThatIsResetDoesNotLookWhole) {
  const Served served;
  const std::string fetch = serve_a_page(served);
  EXPECT_EQ(run_on_host(fetch).status, 0);
  EXPECT_NE(run_on_host(fetch + "/cut").status, 0);
}

}  // namespace
}  // namespace sandfork::test
