#include "remote/core/service.hpp"

#include "base/errors.hpp"

namespace sandfork::remote {
namespace {

[[noreturn]] void unsupported(const std::string& what) {
  fail(ErrorCode::unsupported, "this provider does not support " + what);
}

}  // namespace

void Service::require_enforceable(const NetworkPolicy&) const {}
void Service::require_possible(const SandboxSpec&) const {}
void Service::renew(const std::string&) {}

void Service::finish_creation(const std::string& remote_id, const SandboxSpec&,
                              const WaitContext& wait) {
  await(remote_id, State::running, wait);
}

std::vector<std::string> Service::find_tagged(const std::string& tag, Time) {
  std::vector<std::string> found;
  for (const ServiceSandbox& listed : list()) {
    if (listed.tag == tag) found.push_back(listed.remote_id);
  }
  return found;
}

void Service::stop(const std::string&) { unsupported("stopping a sandbox"); }
void Service::start(const std::string&, const SandboxSpec&) { unsupported("starting a sandbox"); }
std::string Service::snapshot(const std::string&, const std::string&) { unsupported("snapshots"); }
void Service::delete_snapshot(const std::string&) { unsupported("snapshots"); }
void Service::set_network_policy(const std::string&, const NetworkPolicy&) {
  unsupported("changing a network policy");
}
OpenedPort Service::expose(const std::string&, std::uint16_t) { unsupported("exposing ports"); }
OpenedPort Service::forward(const std::string&, std::uint16_t, const ExposeOptions&,
                            std::optional<std::uint16_t>) {
  unsupported("exposing ports");
}
Usage Service::usage(const std::string&) { unsupported("measuring a sandbox"); }

void Service::await(const std::string& remote_id, State wanted, const WaitContext& wait) {
  const std::string what = wanted == State::running ? "start" : "stop";
  const auto has_come = [&] {
    const State now = state(remote_id);
    if (now == State::gone)
      fail(ErrorCode::unavailable, "the service lost the sandbox before it could " + what);
    return now == wanted;
  };
  poll_until(has_come, "the sandbox to " + what, wait);
}

}  // namespace sandfork::remote
