#include "store/helper.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/errors.hpp"

namespace sandfork::store {

int run_helper(const std::function<void(Channel&, const Store&)>& work) noexcept {
  if (::fchdir(kStoreFd) < 0) {
    std::fputs("This program is started by the sandfork library, not by hand.\n", stderr);
    return EXIT_FAILURE;
  }
  ::umask(022);
  std::signal(SIGPIPE, SIG_IGN);
  Channel client{Fd(kClientFd)};
  try {
    work(client, Store(Fd(kStoreFd)));
    return EXIT_SUCCESS;
  } catch (...) {
    if (client) report_current_error(client);
    return EXIT_FAILURE;
  }
}

}  // namespace sandfork::store
