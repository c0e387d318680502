#include "local/keeper/maintenance.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <cstdlib>

#include "base/errors.hpp"
#include "base/sys/process.hpp"
#include "local/common/store/helper.hpp"
#include "local/common/store/maintenance.hpp"
#include "local/common/store/merge.hpp"

namespace sandfork::keeper {

void become_maintenance_process(const store::Store& store, const std::string& sealed) {
  store::lower_priority();
  ::prctl(PR_SET_NAME, "sandfork-tidy");
  reset_signals();
  store::tidy(store);
  // The layer may be deleted by now, and a merge that fails is tried again at the next snapshot.
  if (sealed.empty()) return;
  best_effort([&] { store::merge_deep_layers(store, sealed, store::IfBusy::skip); });
  store::tidy(store);
}

void fork_janitor(const store::Store& store, const std::string& sealed) {
  // If the fork fails, the work stays queued for the next janitor.
  if (::fork() != 0) return;
  best_effort([&] {
    close_all_but({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, store.fd()});
    become_maintenance_process(store, sealed);
  });
  ::_exit(EXIT_SUCCESS);
}

}  // namespace sandfork::keeper
