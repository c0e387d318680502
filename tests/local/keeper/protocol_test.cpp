// Tests that messages keep the bytes that released keepers and guests expect.
#include "local/keeper/protocol.hpp"

#include "remote/guest/protocol.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

template <wire::Message M>
void expect_frozen(const M& message, std::uint32_t number, const std::string& hex) {
  SCOPED_TRACE(number);
  std::string bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2)
    bytes += static_cast<char>(std::stoi(hex.substr(at, 2), nullptr, 16));
  EXPECT_EQ(M::kType, number);
  EXPECT_EQ(wire::encode(message), bytes);
  EXPECT_EQ(wire::encode(wire::decode<M>(bytes)), bytes);
  for (std::size_t size = 0; size < bytes.size(); ++size)
    EXPECT_FAILS(internal, "malformed", wire::decode<M>(bytes.substr(0, size)));
}

// A release from before `added_fields` wrote these bytes, and accepts no others. Never edit them.
TEST(Protocol, ReleasedMessagesKeepTheirBytes) {
  expect_frozen(Failure{not_found, "x"}, 2, "020000000100000078");
  expect_frozen(keeper::Start{}, 210, "00");
  expect_frozen(keeper::SetPolicy{keeper::SecretsError{timeout, "t"},
                                  {{NetworkMode::allow_all, {"a"}, {"b"}}}},
                241, "010a000000010000007401000000010000000100000061010000000100000062");
  expect_frozen(keeper::TakeSnapshot{"n", true, 7}, 213, "010000006e010107000000");
  expect_frozen(keeper::Used{{1ns, 2, 3, 4, 5, {{"k", "v"}}}}, 240,
                "01000000000000000200000000000000030000000400000000000000050000000000000001000000"
                "010000006b0100000076");
  expect_frozen(keeper::OpenPort{80, {8080, true, false}}, 532, "500001901f0100");
  expect_frozen(exec::StartProcess{{{"ls"}, {{"A", "1"}}, "/", "u", true}, 5, true, false}, 220,
                "01000000020000006c730100000001000000410100000031010000002f0100000075010001050000"
                "00000000000100");
  expect_frozen(guest::StreamReply{1, "o", false, true, false}, 602,
                "0100000000000000010000006f000100");
  expect_frozen(Done{}, 1, "");
  expect_frozen(keeper::Stop{}, 211, "");
}

}  // namespace
}  // namespace sandfork::test
