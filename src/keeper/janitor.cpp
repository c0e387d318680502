#include "keeper/janitor.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>

#include "base/errors.hpp"
#include "base/process.hpp"
#include "store/tidy.hpp"

namespace sandfork::keeper {

void become_janitor(const store::Store& store) {
  constexpr int kNice = 10;
  ::setpriority(PRIO_PROCESS, 0, kNice);
  ::prctl(PR_SET_NAME, "sandfork-tidy");
  reset_signals();
  store::tidy(store);
}

void fork_janitor(const store::Store& store) {
  // If the fork fails, the work stays queued for the next janitor.
  if (::fork() != 0) return;
  best_effort([&] {
    close_all_but({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, store.fd()});
    become_janitor(store);
  });
  ::_exit(EXIT_SUCCESS);
}

}  // namespace sandfork::keeper
