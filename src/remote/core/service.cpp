#include "remote/core/service.hpp"

#include "base/errors.hpp"
#include "remote/core/retry.hpp"

namespace sandfork::remote {
namespace {

[[noreturn]] void unsupported(const std::string& what) {
  fail(ErrorCode::unsupported, "this provider does not support " + what);
}

}  // namespace

void Service::require_enforceable(const NetworkPolicy&) const {}
void Service::require_possible(const Order&) const {}
void Service::renew(const std::string&) {}

void Service::finish_creation(const std::string& native, const Order&,
                              const WaitContext& wait_context) {
  await(native, State::running, wait_context);
}

std::vector<std::string> Service::find_tagged(const std::string& tag, Time) {
  std::vector<std::string> found;
  for (const Listed& listed : list()) {
    if (listed.tag == tag) found.push_back(listed.native);
  }
  return found;
}

void Service::stop(const std::string&) { unsupported("stopping a sandbox"); }
void Service::start(const std::string&, const Order&) { unsupported("starting a sandbox"); }
std::string Service::snapshot(const std::string&, const std::string&) { unsupported("snapshots"); }
void Service::delete_snapshot(const std::string&) { unsupported("snapshots"); }
void Service::set_network_policy(const std::string&, const NetworkPolicy&) {
  unsupported("changing a network policy");
}
Exposure Service::expose(const std::string&, std::uint16_t) { unsupported("exposing ports"); }
Exposure Service::forward(const std::string&, std::uint16_t, const ExposeOptions&,
                          std::optional<std::uint16_t>) {
  unsupported("exposing ports");
}
Usage Service::usage(const std::string&) { unsupported("measuring a sandbox"); }

void Service::await(const std::string& native, State wanted, const WaitContext& wait_context) {
  const std::string what = wanted == State::running ? "start" : "stop";
  const auto has_come = [&] {
    const State now = state(native);
    if (now == State::gone)
      fail(ErrorCode::unavailable, "the service lost the sandbox while it was to " + what);
    return now == wanted;
  };
  poll_until(has_come, "the sandbox to " + what, wait_context);
}

}  // namespace sandfork::remote
