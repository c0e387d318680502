#include "local/init/privileges.hpp"

#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/errors.hpp"
#include "base/sys/files.hpp"

namespace sandfork::init {
namespace {

void give_up_tracing() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  check(::syscall(SYS_capget, &header, sets.data()), "read the capabilities");
  sets[0].effective = sets[0].permitted &= ~(1U << CAP_SYS_PTRACE);
  check(::syscall(SYS_capset, &header, sets.data()), "drop a capability");
}

}  // namespace

void shield_init() {
  // Not dumpable: nothing inside can trace us or our workers, or reach our descriptors in /proc.
  check(::prctl(PR_SET_DUMPABLE, 0), "protect init");
  check(::prctl(PR_CAPBSET_DROP, CAP_SYS_PTRACE), "drop a capability");
  check(::prctl(PR_SET_NAME, exec::kProgramName), "name init");
  sigset_t all;
  ::sigfillset(&all);
  check(::sigprocmask(SIG_SETMASK, &all, nullptr), "block signals");
}

void confine_worker(const exec::WorkerLimits& limits) {
  give_up_tracing();
  if (limits.expendable) write_setting("/proc/self/oom_score_adj", "1000");
  if (limits.file_size) {
    const rlimit size{*limits.file_size, *limits.file_size};
    // EPERM: the limit that we inherited is lower still.
    check_unless(EPERM, ::setrlimit(RLIMIT_FSIZE, &size), "limit the size of files");
  }
}

}  // namespace sandfork::init
