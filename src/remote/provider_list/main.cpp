// The helper that stays on this machine for sandboxes that are elsewhere.
#include <csignal>
#include <cstdlib>

#include "base/errors.hpp"
#include "base/log.hpp"
#include "remote/core/fleet.hpp"
#include "remote/core/warden.hpp"
#include "remote/docker/forwarder.hpp"
#include "remote/provider_list/declarations.hpp"

int main() {
  using namespace sandfork;
  using namespace sandfork::remote;
  std::signal(SIGPIPE, SIG_IGN);
  log_to_stderr();
  Channel client{Fd(kClientFd)};
  try {
    const Frame job = client.receive();
    if (job.is<docker::Forward>()) docker::forward(job.as<docker::Forward>(), client);
    const auto appointment = job.as<Appoint>();
    Fleet fleet(declaration_of(appointment.provider), appointment.variables, appointment.home);
    keep_watch(fleet, client, appointment.client);
    return EXIT_SUCCESS;
  } catch (...) {
    client ? report_current_error(client) : log_current_error();
    return EXIT_FAILURE;
  }
}
