#include "local/common/network/transparent_proxy.hpp"

#include <netinet/ip.h>
#include <netinet/ip6.h>
// The kernel's headers come second, so that they leave out what the C library has defined.
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>

#include <system_error>

#include "api/values/network_layout.hpp"
#include "base/errors.hpp"
#include "base/net/netlink.hpp"

namespace sandfork::network {
namespace {

constexpr std::uint32_t kLoopbackDevice = 1;
constexpr const char* kName = "sandfork";

/// Writes the nftables rules of one address family.
class NftablesRules {
 public:
  NftablesRules(Netlink& batch, int family) : batch_(&batch), family_(family) {}

  void add_chain_that_drops() {
    begin(NFT_MSG_NEWTABLE);
    batch_->put_text(NFTA_TABLE_NAME, kName);
    begin(NFT_MSG_NEWCHAIN);
    batch_->put_text(NFTA_CHAIN_TABLE, kName);
    batch_->put_text(NFTA_CHAIN_NAME, kName);
    batch_->put_text(NFTA_CHAIN_TYPE, "filter");
    batch_->put_number(NFTA_CHAIN_POLICY, NF_DROP);
    batch_->put_nested(NFTA_CHAIN_HOOK, [&] {
      batch_->put_number(NFTA_HOOK_HOOKNUM, NF_INET_PRE_ROUTING);
      batch_->put_number(NFTA_HOOK_PRIORITY, 0);
    });
  }

  /// Accepts packets whose destination shares its first `prefix_bytes` with `address`.
  void accept_to(const IpAddress& address, std::size_t prefix_bytes) {
    add_accepting_rule([&] {
      add_expression("payload", [&] {
        batch_->put_number(NFTA_PAYLOAD_DREG, NFT_REG_1);
        batch_->put_number(NFTA_PAYLOAD_BASE, NFT_PAYLOAD_NETWORK_HEADER);
        batch_->put_number(NFTA_PAYLOAD_OFFSET, family_ == AF_INET ? offsetof(iphdr, daddr)
                                                                   : offsetof(ip6_hdr, ip6_dst));
        batch_->put_number(NFTA_PAYLOAD_LEN, static_cast<std::uint32_t>(prefix_bytes));
      });
      add_expression("cmp", [&] {
        batch_->put_number(NFTA_CMP_SREG, NFT_REG_1);
        batch_->put_number(NFTA_CMP_OP, NFT_CMP_EQ);
        put_value(NFTA_CMP_DATA, std::as_bytes(address.bytes().first(prefix_bytes)));
      });
    });
  }

  /// Redirects TCP and UDP to `listener`. The rule matches only while a transparent socket is
  /// there.
  void hand_to(const Endpoint& listener) {
    const std::uint16_t port = htons(listener.port);
    add_accepting_rule([&] {
      load(NFT_REG_1, std::as_bytes(listener.address.bytes()));
      load(NFT_REG_2, std::as_bytes(std::span(&port, 1)));
      add_expression("tproxy", [&] {
        batch_->put_number(NFTA_TPROXY_FAMILY, protocol());
        batch_->put_number(NFTA_TPROXY_REG_ADDR, NFT_REG_1);
        batch_->put_number(NFTA_TPROXY_REG_PORT, NFT_REG_2);
      });
    });
  }

 private:
  std::uint8_t protocol() const { return family_ == AF_INET ? NFPROTO_IPV4 : NFPROTO_IPV6; }

  void begin(unsigned type) {
    batch_->begin((unsigned{NFNL_SUBSYS_NFTABLES} << 8U) | type, NLM_F_CREATE | NLM_F_APPEND,
                  nfgenmsg{protocol(), NFNETLINK_V0, 0});
  }

  template <std::invocable Fill>
  void add_accepting_rule(const Fill& add_conditions) {
    begin(NFT_MSG_NEWRULE);
    batch_->put_text(NFTA_RULE_TABLE, kName);
    batch_->put_text(NFTA_RULE_CHAIN, kName);
    batch_->put_nested(NFTA_RULE_EXPRESSIONS, [&] {
      add_conditions();
      add_expression("immediate", [&] {
        batch_->put_number(NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
        batch_->put_nested(NFTA_IMMEDIATE_DATA, [&] {
          batch_->put_nested(NFTA_DATA_VERDICT,
                             [&] { batch_->put_number(NFTA_VERDICT_CODE, NF_ACCEPT); });
        });
      });
    });
  }

  template <std::invocable Fill>
  void add_expression(const std::string& name, const Fill& fill) {
    batch_->put_nested(NFTA_LIST_ELEM, [&] {
      batch_->put_text(NFTA_EXPR_NAME, name);
      batch_->put_nested(NFTA_EXPR_DATA, fill);
    });
  }

  void load(std::uint32_t destination, std::span<const std::byte> value) {
    add_expression("immediate", [&] {
      batch_->put_number(NFTA_IMMEDIATE_DREG, destination);
      put_value(NFTA_IMMEDIATE_DATA, value);
    });
  }

  void put_value(unsigned type, std::span<const std::byte> value) {
    batch_->put_nested(type, [&] { batch_->put_bytes(NFTA_DATA_VALUE, value); });
  }

  Netlink* batch_;
  int family_;
};

/// Returns an `errno`. The C library resolves names only for a family that has a local address.
int add_own_address(int family) {
  const IpAddress address = own_address(family);
  Netlink request(NETLINK_ROUTE);
  request.begin(RTM_NEWADDR, NLM_F_CREATE | NLM_F_REPLACE,
                ifaddrmsg{static_cast<std::uint8_t>(family),
                          static_cast<std::uint8_t>(address.bytes().size() * 8), IFA_F_NODAD,
                          RT_SCOPE_UNIVERSE, kLoopbackDevice});
  request.put_bytes(IFA_LOCAL, std::as_bytes(address.bytes()));
  return request.send().error;
}

void add_rules(const std::vector<int>& families) {
  Netlink batch(NETLINK_NETFILTER);
  const nfgenmsg bracket{AF_UNSPEC, NFNETLINK_V0, htons(NFNL_SUBSYS_NFTABLES)};
  batch.begin(NFNL_MSG_BATCH_BEGIN, 0, bracket);
  for (const int family : families) {
    const IpAddress own = own_address(family);
    NftablesRules rules(batch, family);
    rules.add_chain_that_drops();
    rules.accept_to(IpAddress::loopback(family), family == AF_INET ? 1 : own.bytes().size());
    rules.accept_to(own, own.bytes().size());
    rules.hand_to({own, kTransparentProxyPort});
  }
  batch.begin(NFNL_MSG_BATCH_END, 0, bracket);
  const int error = batch.send().error;
  if (error == ENOMEM) fail_errno("add the sandbox's nftables rules", {}, error);
  if (error == 0) return;
  fail(ErrorCode::unsupported,
       "a sandbox's network needs nftables with TPROXY, and this kernel says: " +
           std::generic_category().message(error) +
           "; run `sudo modprobe -a nf_tables nft_tproxy`, or use the network deny-all");
}

}  // namespace

std::vector<int> install_transparent_proxy() {
  if (const int error = add_own_address(AF_INET))
    fail_errno("give the sandbox an address", {}, error);
  std::vector<int> families{AF_INET};
  if (add_own_address(AF_INET6) == 0) families.push_back(AF_INET6);
  add_rules(families);
  return families;
}

void set_routes(const std::vector<int>& families, bool are_wanted) {
  for (const int family : families) {
    rtmsg route{};
    route.rtm_family = static_cast<std::uint8_t>(family);
    route.rtm_table = RT_TABLE_MAIN;
    route.rtm_protocol = RTPROT_STATIC;
    // IPv6 treats any other type of route onto loopback as a reject route.
    route.rtm_type = family == AF_INET ? RTN_UNICAST : RTN_LOCAL;
    Netlink request(NETLINK_ROUTE);
    request.begin(are_wanted ? RTM_NEWROUTE : RTM_DELROUTE,
                  are_wanted ? NLM_F_CREATE | NLM_F_REPLACE : 0, route);
    request.put_number(RTA_OIF, kLoopbackDevice);
    const int error = request.send().error;
    if (error != 0 && error != ESRCH) fail_errno("change the sandbox's routes", {}, error);
  }
}

}  // namespace sandfork::network
