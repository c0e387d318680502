// `sandfork-remote`, the helper program that runs on the host as a reaper or a port forwarder.
#include <csignal>
#include <cstdlib>

#include "base/errors.hpp"
#include "base/log.hpp"
#include "remote/core/provider_state.hpp"
#include "remote/core/reaper.hpp"
#include "remote/docker/port_forwarder.hpp"
#include "remote/provider_list/declarations.hpp"

int main() {
  using namespace sandfork;
  using namespace sandfork::remote;
  std::signal(SIGPIPE, SIG_IGN);
  log_to_stderr();
  Channel client{Fd(kClientFd)};
  bool is_forwarder = false;
  try {
    const Frame first = client.receive();
    is_forwarder = first.is<docker::StartForwarder>();
    if (is_forwarder) docker::run_forwarder(first.as<docker::StartForwarder>(), client);
    const auto request = first.as<StartReaper>();
    ProviderState provider_state(declaration_of(request.provider), request.variables, request.home);
    run_reaper(provider_state, client, request.client);
    return EXIT_SUCCESS;
  } catch (...) {
    // A forwarder's client waits to hear why it could not start. Nobody waits for a reaper.
    is_forwarder&& client ? report_current_error(client) : log_current_error();
    return EXIT_FAILURE;
  }
}
