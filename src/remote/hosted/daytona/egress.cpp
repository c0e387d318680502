#include "remote/hosted/daytona/egress.hpp"

#include <algorithm>

#include "api/values/destination.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::remote {
namespace {

constexpr std::size_t kMostSubnets = 10;
constexpr std::size_t kMostNames = 100;

[[noreturn]] void refuse(const std::string& what) {
  fail(ErrorCode::unsupported, "daytona cannot enforce " + what);
}

bool allows(const NetworkPolicy& policy, const std::string& name) {
  return std::ranges::any_of(
      policy.allow, [&](const std::string& entry) { return Rule::parse(entry).covers_name(name); });
}

}  // namespace

Json daytona_egress(const NetworkPolicy& policy) {
  const bool is_open = policy.mode == NetworkMode::allow_all;
  if (!policy.deny.empty() || (is_open && !policy.allow.empty()))
    refuse("`deny`, or `allow` with allow-all");
  std::vector<std::string> subnets;
  std::vector<std::string> names;
  for (const std::string& entry : policy.allow) {
    const Rule rule = Rule::parse(entry);
    if (rule.port || rule.kind == Rule::Kind::anything)
      refuse(quote(entry) + ": it takes no port, and no `*` alone");
    if (rule.kind == Rule::Kind::subnet) {
      if (rule.subnet.first.family() != AF_INET) refuse(quote(entry) + ": it takes no IPv6");
      subnets.push_back(rule.subnet.aligned().text());
    } else if (allows(policy, rule.name)) {
      names.push_back(rule.kind == Rule::Kind::below_name ? "*." + rule.name : rule.name);
    } else {
      refuse(quote(entry) + ": there it opens " + quote(rule.name) + " too, so allow that as well");
    }
  }
  if (!subnets.empty() && !names.empty()) refuse("names and addresses in one allow list");
  if (subnets.size() > kMostSubnets || names.size() > kMostNames) {
    refuse("more than " + std::to_string(kMostSubnets) + " addresses or " +
           std::to_string(kMostNames) + " names");
  }
  return Json::object({{"networkBlockAll", !is_open && policy.allow.empty()},
                       {"networkAllowList", join(subnets, ",")},
                       {"domainAllowList", join(names, ",")}});
}

}  // namespace sandfork::remote
