// Tests the pure functions that hide keys and private DNS names from a sandbox.
#include <rapidcheck.h>

#include "api/values/network_values.hpp"
#include "api/values/validate.hpp"
#include "local/relay/broker.hpp"
#include "local/relay/dns.hpp"
#include "local/relay/key_mask.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

TEST(KeyHeaders, VendorsHeadersGetAKeyAndThoseThatAreQuotedBackDoNot) {
  for (const char* name :
       {"Authorization", "x-api-key", "api-key", "x-goog-api-key", "Ocp-Apim-Subscription-Key",
        "apikey", "X-StorageApi-Token", "X-MBX-APIKEY", "PRIVATE-TOKEN", "X-Auth-Token",
        "Helicone-Auth", "CF-Access-Client-Secret", "cf-aig-authorization", "X-Amz-Security-Token",
        "Cookie", "api_key"})
    EXPECT_TRUE(relay::may_hold_key(name, "")) << name;
  for (const char* name :
       {"anthropic-version", "anthropic-beta", "OpenAI-Organization", "Content-Type", "Origin",
        "User-Agent", "X-Request-Id", "Idempotency-Key", "Sec-WebSocket-Key", "x-amz-meta-key",
        "x_amz_meta_key", "X-Author", "Mcp-Session-Id"})
    EXPECT_FALSE(relay::may_hold_key(name, "")) << name;
  EXPECT_TRUE(relay::may_hold_key("x-honeycomb-team", "X-Honeycomb-Team"));
  EXPECT_FALSE(relay::may_hold_key("Authorization", "X-Honeycomb-Team"));
}

TEST(KeyHeaders, ALongKeyIsMaskedInEitherCaseAndAWordIsNot) {
  relay::KeyMask mask;
  mask.hide("sk-AbCdEfGhIjKlMnOpQrSt");
  mask.hide("Production");
  EXPECT_EQ(mask.apply("sk-abcdefghijklmnopqrst SK-ABCDEFGHIJKLMNOPQRST production"),
            std::string(23, '*') + " " + std::string(23, '*') + " production");
}

TEST(NetworkValues, TheirTextIsReadBack) {
  for (const char* text : {"KEY@https://a.test:8/v1", "KEY:X-Odd@https://a.test"})
    EXPECT_EQ(to_string(parse_secret(text)), text);
  EXPECT_EQ(parse_secret("KEY:X-Odd@https://a.test").header, "X-Odd");
  EXPECT_EQ(parse_host_port("41873:6379"), HostPort::mapped(41873, 6379));
  for (const char* text : {"", "0", "1:", ":1", "1:2:3", "1:65536"})
    EXPECT_FAILS(invalid_input, "HOST:INSIDE", parse_host_port(text)) << text;
}

TEST(NetworkValues, DeniesAloneNeverWidenAPolicy) {
  EXPECT_TRUE(rc::check([] {
    const auto entries =
        rc::gen::container<std::vector<std::string>>(rc::gen::element("a"s, "b"s, "c"s));
    const NetworkPolicy before{
        *rc::gen::element(NetworkMode::deny_all, NetworkMode::allow_all, NetworkMode::unspecified),
        *entries, *entries};
    const NetworkPolicy added{.deny = *rc::gen::nonEmpty(entries)};
    const NetworkPolicy was = policy_or_default(before);
    const NetworkPolicy now = policy_or_default(layered(before, added));
    RC_ASSERT(now.mode != NetworkMode::unspecified && now.mode == was.mode &&
              now.allow == was.allow);
    for (const auto& list : {was.deny, added.deny}) {
      for (const std::string& entry : list) RC_ASSERT(std::ranges::count(now.deny, entry) > 0);
    }
  }));
}

TEST(DnsMessages, AReverseNameStandsForItsAddressOrRange) {
  const auto address = [](const std::string& name) {
    const auto found = relay::address_of_reverse_name(name);
    return found ? found->text() : "none";
  };
  EXPECT_EQ(address("10.0.7.10.in-addr.arpa"), "10.7.0.10");
  EXPECT_EQ(address("168.192.in-addr.arpa"), "192.168.0.0");
  EXPECT_EQ(address("b._dns-sd._udp.0.1.168.192.in-addr.arpa"), "192.168.1.0");
  EXPECT_EQ(address("7.7.d.f.ip6.arpa"), "fd77::");
  EXPECT_EQ(address("in-addr.arpa.test"), "none");
}

TEST(DnsMessages, APrivateDomainIsKnownByItsEnd) {
  const std::vector search{"office.example.com"s};
  for (const char* name :
       {"printer", "db.svc.cluster.local", "a.ec2.internal", "_x._tcp.office.example.com"})
    EXPECT_TRUE(relay::is_in_private_domain(name, search)) << name;
  for (const char* name : {"example.com", "local.test", "a.milan", "backoffice.example.com"})
    EXPECT_FALSE(relay::is_in_private_domain(name, search)) << name;
}

TEST(DnsMessages, OnlyTheAnswerSectionIsKeptAndDamageIsSurvived) {
  // The MX record of `a` leads to `m.a`, and the additional section has that host's address.
  const std::string question = "\1a\0\0\x0f\0\1"s;
  const std::string record = "\xc0\x0c\0\x0f\0\1\0\0\0\0\0\6\0\1\1m\xc0\x0c"s;
  const std::string additional = "\1m\xc0\x0c\0\1\0\1\0\0\0\0\0\4\x0a\0\0\1"s;
  const std::string message = "id\x81\x80\0\1\0\1\0\0\0\1"s + question + record + additional;
  const auto answer = relay::DnsAnswer::parse(message).value_or(relay::DnsAnswer{});
  EXPECT_EQ(answer.message, "id\x81\x80\0\1\0\1\0\0\0\0"s + question + record);
  EXPECT_THAT(answer.targets, ElementsAre("m.a"));
  EXPECT_TRUE(rc::check([&](char byte) {
    std::string damaged = message;
    damaged[*rc::gen::inRange<std::size_t>(0, message.size())] = byte;
    damaged.resize(*rc::gen::inRange<std::size_t>(0, message.size() + 1));
    const auto parsed = relay::DnsAnswer::parse(damaged);
    if (parsed) RC_ASSERT(parsed->message.size() <= damaged.size());
  }));
}

}  // namespace
}  // namespace sandfork::test
