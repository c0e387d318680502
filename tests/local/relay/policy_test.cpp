// Tests address ranges, policy entries and the policy's decisions. Nothing here sends a packet.
#include "local/relay/policy.hpp"

#include <rapidcheck.h>

#include "support/support.hpp"

namespace sandfork::test {
namespace {

relay::Destination to(const std::string& name, const std::string& address,
                      std::uint16_t port = 443) {
  return {name, IpAddress::of(address), zone_of(IpAddress::of(address)), port};
}

TEST(Zones, EachSpecialRangeEndsWhereItShould) {
  const std::map<Zone, std::vector<std::string>> expected{
      {Zone::internet,
       {"1.0.0.0", "9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0", "126.255.255.255",
        "128.0.0.0", "169.253.255.255", "169.255.0.0", "172.15.255.255", "172.32.0.0",
        "192.167.255.255", "192.169.0.0", "223.255.255.255", "2600::1", "::ffff:1.1.1.1",
        "64:ff9b::1.1.1.1", "2002:101:101::"}},
      {Zone::private_network,
       {"10.0.0.0", "10.255.255.255", "172.16.0.0", "172.31.255.255", "192.168.0.0",
        "192.168.255.255", "100.64.0.0", "100.127.255.255", "fc00::", "fdff::1", "::ffff:10.0.0.1",
        "64:ff9b::10.0.0.1", "2002:c0a8:1::"}},
      {Zone::link_local,
       {"169.254.0.0", "169.254.169.254", "fe80::1", "febf::1", "::ffff:169.254.169.254",
        "64:ff9b::a9fe:a9fe", "fd00:ec2::254", "168.63.129.16", "100.100.100.200", "192.0.0.192"}},
      {Zone::host, {"127.0.0.1", "127.255.255.255", "0.0.0.0", "::", "::1", "::ffff:127.0.0.1"}},
      {Zone::reserved,
       {"224.0.0.1", "240.0.0.2", "255.255.255.255", "ff02::1", "::10.0.0.1", "2001::1"}}};
  for (const auto& [zone, addresses] : expected) {
    for (const std::string& address : addresses) EXPECT_EQ(to("", address).zone, zone) << address;
  }
}

TEST(Rules, AMistakeIsNamedWithItsCause) {
  const std::map<std::string, std::string> mistakes{{"", "use a name"},
                                                    {"https://a.test/", "host alone"},
                                                    {"a.test/path", "use a name"},
                                                    {"a.test,b.test", "one at a time"},
                                                    {"a*.test", "wildcard"},
                                                    {"*.*.test", "wildcard"},
                                                    {".a.test", "'*.NAME'"},
                                                    {"a..test", "use a name"},
                                                    {"bücher.test", "xn--"},
                                                    {"a.test:0", "65535"},
                                                    {"a.test:65536", "65535"},
                                                    {"a.test:", "65535"},
                                                    {"a.test:https", "65535"},
                                                    {"10.0.0.5/8", "10.0.0.0/8"},
                                                    {"10.0.0.0/33", "CIDR"},
                                                    {"10.0.0.256", "address"},
                                                    {"010.0.0.1", "address"},
                                                    {"0x7f000001", "address"},
                                                    {"[::1", "address"},
                                                    {"fe80::1%eth0", "address"},
                                                    {std::string(64, 'a') + ".test", "use a name"}};
  for (const auto& mistake : mistakes) {
    EXPECT_FAILS(invalid_input, "'" + mistake.first + "'", NetworkRule::parse(mistake.first));
    EXPECT_FAILS(invalid_input, mistake.second, NetworkRule::parse(mistake.first));
  }
}

TEST(Rules, AWildcardCoversWhatIsBelowItAndNothingThatOnlyLooksSo) {
  const NetworkRule rule = NetworkRule::parse("*.Example.com");
  for (const char* name : {"a.example.com", "a.b.example.com"}) EXPECT_TRUE(rule.covers_name(name));
  for (const char* name : {"example.com", "badexample.com", "a.example.com.bad"})
    EXPECT_FALSE(rule.covers_name(name));
}

TEST(Rules, ASubnetHoldsTheAddressesThatShareItsPrefix) {
  EXPECT_TRUE(rc::check([](std::uint32_t a, std::uint32_t flipped) {
    const std::size_t bits = *rc::gen::inRange<std::size_t>(0, 33);
    const auto address = [](std::uint32_t number) {
      return IpAddress(std::bit_cast<std::array<std::uint8_t, 4>>(htobe32(number)));
    };
    const NetworkRule rule = NetworkRule::parse(Subnet{address(a), bits}.aligned().text());
    RC_ASSERT(rule.covers_address(address(a ^ flipped)) ==
              (std::cmp_greater_equal(std::countl_zero(flipped), bits)));
    RC_ASSERT_FALSE(rule.covers_address(IpAddress::of("::1")));
  }));
}

TEST(Policy, OnlyAnExactEntryOpensTheMetadataAddress) {
  const auto metadata = to("a.example.com", "169.254.169.254");
  const auto deny_reason = [&](const std::string& entry) {
    return relay::Policy({NetworkMode::allow_all, {entry}}).check_connection(metadata).value_or("");
  };
  for (const char* entry : {"*", "0.0.0.0/0", "::/0", "*.example.com", "a.example.com:80"})
    EXPECT_EQ(deny_reason(entry), "169.254.169.254 is a link-local or metadata address") << entry;
  for (const char* entry : {"a.example.com", "169.254.169.254"}) EXPECT_EQ(deny_reason(entry), "");
}

TEST(Policy, ADeniedAddressIsDeniedInEverySpelling) {
  const relay::Policy policy({NetworkMode::allow_all, {}, {"1.2.3.0/24"}});
  for (const char* address : {"1.2.3.4", "::ffff:1.2.3.4", "64:ff9b::1.2.3.4", "2002:102:304::1"})
    EXPECT_EQ(policy.check_connection(to("", address)), "denied by 1.2.3.0/24") << address;
}

TEST(Policy, AnAllowNeverClosesAndADenyNeverOpens) {
  EXPECT_TRUE(rc::check([](bool is_open) {
    const auto entry =
        rc::gen::element("*"s, "*:443"s, "a.test"s, "*.a.test"s, "b.a.test:80"s, "10.0.0.0/8"s,
                         "1.2.3.4"s, "0.0.0.0/0"s, "::/0"s, "[fd00::/8]:443"s);
    const auto some = rc::gen::resize(3, rc::gen::container<std::vector<std::string>>(entry));
    const NetworkPolicy base{is_open ? NetworkMode::allow_all : NetworkMode::deny_all, *some,
                             *some};
    const auto destination =
        to(*rc::gen::element(""s, "a.test"s, "b.a.test"s),
           *rc::gen::element("1.2.3.4"s, "10.1.1.1"s, "fd00::1"s, "127.0.0.1"s),
           *rc::gen::element<std::uint16_t>(80, 443));
    const auto passes = [&](const NetworkPolicy& policy) {
      return !relay::Policy(policy).check_connection(destination);
    };
    NetworkPolicy wider = base;
    NetworkPolicy narrower = base;
    wider.allow.push_back(*entry);
    narrower.deny.push_back(*entry);
    RC_ASSERT(!passes(base) || passes(wider));
    RC_ASSERT(!passes(narrower) || passes(base));
    RC_ASSERT_FALSE(passes({}));
  }));
}

TEST(BaseUrls, HaveOneSpelling) {
  const BaseUrl url = BaseUrl::parse("HTTPS://Api.Example.com.:443/V1//");
  EXPECT_EQ(url.origin + " " + url.path, "https://api.example.com /V1");
  EXPECT_EQ(BaseUrl::parse("http://[0::1]:8080").origin, "http://[::1]:8080");
  for (const char* bad : {"https", "https://", "ftp://a.test", "https://a.test/../b",
                          "https://a.test/a b", "https://a.test:0"})
    EXPECT_FAILS(invalid_input, "", BaseUrl::parse(bad)) << bad;
}

}  // namespace
}  // namespace sandfork::test
