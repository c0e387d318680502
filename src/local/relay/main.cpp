// The relay: a sandbox's only way to any network, and the only process that holds its keys. It runs
// in the host's network namespace, on sockets that its keeper made in the sandbox's.
#include <grp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/errors.hpp"
#include "base/log.hpp"
#include "local/relay/relay.hpp"

namespace sandfork::relay {
namespace {

/// It parses what the sandbox sends, so it is left with no capability and none of the user's files.
/// Under the keeper's id, its threads would also count towards the sandbox's limit on processes.
void give_up_rights(std::uint32_t id) {
  check(::setgroups(0, nullptr), "drop the caller's groups");
  check(::setresgid(id, id, id), "change the relay's group");
  check(::setresuid(id, id, id), "change the relay's user");
  check(::prctl(PR_SET_DUMPABLE, 0), "forbid core dumps");
}

void serve(Channel& keeper) {
  check(::prctl(PR_SET_NAME, network::kRelayProgram), "name the relay");
  check(::prctl(PR_SET_DUMPABLE, 0), "forbid core dumps");
  check(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up new privileges");
  check(::chdir("/"), "leave the store");
  std::signal(SIGPIPE, SIG_IGN);
  const auto begin = keeper.expect<network::Begin>();
  const network::HostSide host = network::unseal(keeper.take_fd());
  Fd network = keeper.take_fd();
  OwnPeers peers(begin.own_users.empty() ? Fd() : keeper.take_fd(), begin.own_users);
  http::start_up();
  static auto& relay = *new Relay(keeper, begin, host, network.get(), std::move(peers));
  network.reset();
  give_up_rights(begin.id);
  relay.run();
}

}  // namespace
}  // namespace sandfork::relay

int main() {
  using namespace sandfork;
  Channel keeper{Fd(network::kKeeperFd)};
  log_to_stderr();
  try {
    relay::serve(keeper);
  } catch (...) {
    log_current_error();
    report_current_error(keeper);
  }
  ::_exit(EXIT_FAILURE);  // Other threads are still at work.
}
