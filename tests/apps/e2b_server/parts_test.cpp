// Tests of the server's parts that need no running server.
#include <rapidcheck.h>

#include "apps/e2b_server/network_policy.hpp"
#include "apps/e2b_server/times.hpp"
#include "base/http/body.hpp"
#include "base/net/address.hpp"
#include "local/relay/policy.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

http::Pieces in_pieces(std::string bytes, std::size_t size) {
  return [bytes = std::move(bytes), size]() mutable {
    std::string piece = bytes.substr(0, size);
    bytes.erase(0, size);
    return piece;
  };
}

std::string whole(const http::Pieces& pieces) {
  std::string all;
  for (std::string piece; !(piece = pieces()).empty();) all += piece;
  return all;
}

TEST(ServeParts, AFormIsReadAlikeInPiecesOfAnySize) {
  EXPECT_TRUE(rc::check([] {
    const auto contents = *rc::gen::container<std::vector<std::string>>(
        rc::gen::container<std::string>(rc::gen::element('\r', '\n', '-', 's', '\0')));
    http::Form form;
    for (const std::string& content : contents) form.add_file("file", "a/b; c%22%20", content);
    const std::string type = form.headers()[0].second;
    http::FormReader reader(
        type, in_pieces(std::string(form.finish()), *rc::gen::inRange<std::size_t>(1, 200)));
    std::vector<std::string> read;
    while (const auto part = reader.next_part()) {
      RC_ASSERT(part->file_name == "a/b; c\"%20");
      read.push_back(whole([&] { return reader.read(); }));
    }
    RC_ASSERT(read == contents);
  }));
}

TEST(ServeParts, GzipIsReadAlikeInPiecesOfAnySize) {
  const std::string plain = random_bytes(3000) + std::string((128 * 1024) - 3000, 'a');
  const std::string packed = run_on_host("gzip", plain).out;
  for (const std::size_t size : {1U, 7U, 100'000U}) {
    EXPECT_TRUE(whole(http::gunzipped(in_pieces(packed + packed, size))) == plain + plain);
    for (const std::string& broken : {""s, packed.substr(0, packed.size() - 1), packed + "x"})
      EXPECT_FAILS(invalid_input, "gzip", whole(http::gunzipped(in_pieces(broken, size))));
  }
}

TEST(ServeParts, WhatIsAllowedWinsOverWhatIsDenied) {
  EXPECT_TRUE(rc::check([] {
    const auto subnets =
        rc::gen::resize(6, rc::gen::container<std::vector<std::string>>(rc::gen::exec([] {
                          const auto anywhere = [](int low, int end) {
                            return *rc::gen::resize(100, rc::gen::inRange(low, end));
                          };
                          return Subnet::of("198.51.100." + std::to_string(anywhere(0, 256)) + "/" +
                                            std::to_string(anywhere(24, 33)))
                              .aligned()
                              .text();
                        })));
    const std::vector<std::string> allowed = *subnets;
    const std::vector<std::string> denied = *subnets;
    const NetworkPolicy policy = e2b_server::to_policy(
        e2b_server::Fields(Json::object({{"allowOut", allowed}, {"denyOut", denied}})), true);
    for (int last = 0; last < 256; ++last) {
      const auto is_in = [&](const std::vector<std::string>& list) {
        return std::ranges::any_of(list, [&](const std::string& entry) {
          return Subnet::of(entry).contains(IpAddress::of("198.51.100." + std::to_string(last)));
        });
      };
      RC_ASSERT(is_in(policy.deny) == (is_in(denied) && !is_in(allowed)));
    }
  }));
}

NetworkPolicy any_policy() {
  const auto entry = rc::gen::exec([] {
    const std::string host = *rc::gen::element<std::string>(
        "*", "0.0.0.0/0", "[::/0]", "one.test", "a.one.test", "*.one.test", "*.a.one.test",
        "two.test", "10.0.0.0/8", "10.0.0.1", "0.0.0.0/1", "198.51.100.0/24", "198.51.100.1",
        "127.0.0.1", "[2002::/16]");
    return host + *rc::gen::element<std::string>("", "", ":80", ":443");
  });
  const auto entries = [&](std::size_t most) {
    return *rc::gen::container<std::vector<std::string>>(
        *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, most + 1)), entry);
  };
  return {*rc::gen::element(NetworkMode::allow_all, NetworkMode::deny_all), entries(4), entries(1)};
}

std::vector<relay::Destination> sample_destinations() {
  std::vector<relay::Destination> all;
  for (const char* name : {"", "one.test", "a.one.test", "b.a.one.test", "two.test"}) {
    for (const char* text : {"198.51.100.1", "203.0.113.1", "10.0.0.1", "127.0.0.1", "169.254.0.1",
                             "2001:db8::1", "2002:a00:1::1"}) {
      const IpAddress address = IpAddress::of(text);
      for (const std::uint16_t port : {std::uint16_t{80}, std::uint16_t{443}})
        all.push_back({name, address, zone_of(address), port});
    }
  }
  return all;
}

// The relay's own rules judge each policy, and no connection is made.
TEST(ServeParts, ARestrictedPolicyAllowsNothingThatTheProjectOrTheClientRefuses) {
  EXPECT_TRUE(rc::check([] {
    const NetworkPolicy asked = any_policy();
    const NetworkPolicy bound = any_policy();
    const NetworkPolicy result = e2b_server::restricted(asked, bound);
    RC_LOG() << e2b_server::bound_to_json(asked).dump() << e2b_server::bound_to_json(bound).dump()
             << e2b_server::bound_to_json(result).dump();
    const relay::Policy ours(result);
    const relay::Policy projects(bound);
    const relay::Policy denials({NetworkMode::allow_all, {}, asked.deny});
    const relay::Policy again(e2b_server::restricted(result, bound));
    for (const relay::Destination& each : sample_destinations()) {
      const bool is_allowed = !ours.check_connection(each);
      RC_ASSERT(!is_allowed || !projects.check_connection(each));
      RC_ASSERT(!is_allowed || !denials.check_connection(each).value_or("").starts_with("denied"));
      RC_ASSERT(ours.check_zone(each) || !projects.check_zone(each));
      RC_ASSERT(each.name.empty() || ours.check_lookup(each.name) ||
                !projects.check_lookup(each.name));
      if (each.zone == Zone::internet) RC_ASSERT(is_allowed == !again.check_connection(each));
    }
  }));
}

TEST(ServeParts, ARestrictedPolicyKeepsWhatBothAllow) {
  using enum NetworkMode;
  const auto allowed = [](std::vector<std::string> asked, const NetworkPolicy& bound) {
    return e2b_server::restricted({deny_all, std::move(asked)}, bound).allow;
  };
  const NetworkPolicy listed{deny_all, {"*.one.test:443", "10.0.0.0/8", "two.test"}};
  EXPECT_THAT(allowed({"a.one.test", "10.1.0.0/16:80"}, listed),
              ElementsAre("a.one.test:443", "10.1.0.0/16:80"));
  EXPECT_THAT(allowed({"*.test"}, listed), ElementsAre("*.one.test:443", "two.test"));
  EXPECT_THAT(allowed({"two.test", "10.0.0.1", "198.51.100.1"}, {allow_all}),
              ElementsAre("two.test", "198.51.100.1"));
}

TEST(ServeParts, TimesAndQueriesAreReadAsClientsWriteThem) {
  const Time time = e2b_server::from_unix_ms(1'700'000'000'050);
  EXPECT_EQ(e2b_server::timestamp(time), "2023-11-14T22:13:20.050Z");
  for (const char* text : {"2023-11-14T22:13:20.05Z", "2023-11-15T00:13:20.050999+02:00"})
    EXPECT_EQ(e2b_server::parse_timestamp(text), time) << text;
  EXPECT_EQ(e2b_server::parse_timestamp("2023-11-14T22:13:20Z"), time - 50ms);
  EXPECT_FALSE(e2b_server::parse_timestamp("yesterday"));
  EXPECT_EQ(http::parse_query("a=b+c%2Fd%zz&e&f=1&f=2"),
            (Env{{"a", "b c/d%zz"}, {"e", ""}, {"f", "1,2"}}));
}

}  // namespace
}  // namespace sandfork::test
