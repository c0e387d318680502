// Tests that the relay finds server names and keys in a stream, however it is cut into pieces.
#include <rapidcheck.h>

#include "base/text/strings.hpp"
#include "local/relay/key_mask.hpp"
#include "local/relay/server_name_parser.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

void in_random_pieces(std::string_view bytes, const Sink& sink) {
  const auto longest = *rc::gen::element<std::size_t>(1, 7, 5000);
  while (!bytes.empty()) {
    const std::string_view piece =
        bytes.substr(0, 1 + *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, longest)));
    bytes.remove_prefix(piece.size());
    sink(piece);
  }
}

std::string server_names_in(const std::string& stream) {
  relay::ServerNameParser parser;
  std::vector<std::string> server_names;
  try {
    in_random_pieces(stream, [&](std::string_view piece) {
      std::ranges::move(parser.add(piece), std::back_inserter(server_names));
    });
    parser.add("");
  } catch (const Error&) {
    return "unreadable";
  }
  return join(server_names, ",");
}

/// Returns a real TLS hello, which OpenSSL makes.
std::string client_hello(const std::string& name) {
  return run_on_host("/usr/bin/python3 - " + name, R"(
import contextlib, ssl, sys
out = ssl.MemoryBIO()
tls = ssl._create_unverified_context().wrap_bio(ssl.MemoryBIO(), out, False, (sys.argv + [None])[1])
with contextlib.suppress(ssl.SSLWantReadError):
    tls.do_handshake()
sys.stdout.buffer.write(out.read())
)")
      .out;
}

std::string in_records_of_three_bytes(const std::string& hello) {
  std::string records;
  for (std::size_t at = 5; at < hello.size(); at += 3) {
    const std::string piece = hello.substr(at, 3);
    records += "\x16\3\1\0"s + static_cast<char>(piece.size()) + piece;
  }
  return records;
}

TEST(ServerNameParser, FindsEveryNameOrSaysThatItCannot) {
  const std::string hello = client_hello("a.test");
  const std::string get = "GET / HTTP/1.1\r\nHost: a.test:80\r\n\r\n";
  const std::string other = "GET / HTTP/1.1\r\nhOST: b.test\r\n\r\n";
  const std::string post = "POST / HTTP/1.1\r\nHost: a.test\r\n";
  const std::string chunked = post + "Transfer-Encoding: chunked\r\n\r\n";
  const std::vector<std::pair<std::string, std::string>> streams{
      {hello + other, "a.test"},
      {in_records_of_three_bytes(hello), "a.test"},
      {client_hello(""), ""},
      {get + "\r\n" + other, "a.test,b.test"},
      {post + "Content-Length: " + std::to_string(other.size()) + "\r\n\r\n" + other, "a.test"},
      {chunked + "2\r\n\n\n\r\n0\r\n\r\n" + other, "a.test,b.test"},
      {post + "Host: b.test\r\n\r\n", "a.test,b.test"},
      {post + "Upgrade: websocket\r\nConnection: upgrade\r\n\r\n" + other, "a.test,b.test"},
      {post + "Upgrade: websocket\r\nConnection: upgrade\r\n\r\n\x81\x05hello", "a.test"},
      {"GET http://a.test:1@b.test/ HTTP/1.0\r\n\r\n", "a.test:1@b.test"},
      {"CONNECT b.test:443 HTTP/1.1\r\n\r\n" + hello, "b.test,a.test"},
      {"SSH-2.0-OpenSSH_9.2 Debian\r\n" + other, ""},
      {"GET / HTTP/1.1\nHost: b.test\n\n", "unreadable"},
      {"GET / HTTP/1.1\r\nX: y\nHost: b.test\r\n\r\n", "unreadable"},
      {"GET  / HTTP/1.1\r\nHost: b.test\r\n\r\n", "unreadable"},
      {"GET / HTTP/1.1\r\nHost : b.test\r\n\r\n", "unreadable"},
      {"GET http://b.test/\r\n", "unreadable"},
      {"GET http://b.test/ HTTP/1.1", "unreadable"},
      {"GET / HTTP/1.1\r\nHost: b.test\r\n", "unreadable"},
      {get + "junk\r\n" + other, "unreadable"},
      {std::string(100, 'A') + " / HTTP/1.1\r\n\r\n" + other, "b.test"},
      {"\x16\1\0\0\7\0\0\0"s, ""},
      {"\x16\2" + hello.substr(2), "a.test"},
      {chunked + "0\n\n" + other, "unreadable"},
      {post + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "unreadable"},
      {post + "Transfer-Encoding: chunked, odd\r\n\r\n0\r\n\r\n", "unreadable"},
      {"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "unreadable"},
      {"\x16\3\1\0\5\1\0\0\1x"s, "unreadable"}};
  for (const auto& stream : streams) {
    EXPECT_TRUE(rc::check([&] { RC_ASSERT(server_names_in(stream.first) == stream.second); }))
        << printable(stream.first);
  }
}

TEST(KeyMask, HidesAKeyWhereverItIsCutAndChangesNothingElse) {
  EXPECT_TRUE(rc::check([] {
    const std::string key = "abab-secret";
    const auto part = rc::gen::element(key, "ab"s, "abab-secre"s, "\n\n"s, "short"s);
    const std::string text = join(*rc::gen::container<std::vector<std::string>>(part), "");
    relay::KeyMask mask;
    mask.hide(key);
    mask.hide("short");
    std::string shown;
    in_random_pieces(text, [&](std::string_view piece) { shown += mask.add(piece); });
    const std::string held = mask.finish();
    RC_ASSERT(shown + held == replace_all(text, key, "***********"));
    RC_ASSERT(held.empty() || !text.ends_with('\n'));
  }));
}

}  // namespace
}  // namespace sandfork::test
