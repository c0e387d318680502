#include "local/common/isolation/confinement.hpp"

#include <grp.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/errors.hpp"

namespace sandfork::isolation {
namespace {

// This file defines the filters. The build writes it with seccomp/main.cpp.
#include "seccomp_filters.inc"

constexpr rlim_t kOpenFiles = 65536;
constexpr rlim_t kStackBytes = rlim_t{8} << 20U;

/// Docker's default capabilities, and CAP_SYS_PTRACE, which init passes on to nobody.
constexpr std::array kKeptCapabilities{
    CAP_CHOWN,  CAP_DAC_OVERRIDE, CAP_FOWNER,           CAP_FSETID,  CAP_KILL,
    CAP_SETGID, CAP_SETUID,       CAP_SETPCAP,          CAP_NET_RAW, CAP_SYS_CHROOT,
    CAP_MKNOD,  CAP_AUDIT_WRITE,  CAP_NET_BIND_SERVICE, CAP_SETFCAP, CAP_SYS_PTRACE};

/// Sets a limit. A hard limit can only be lowered, so the caller's hard limit caps both values.
void limit(__rlimit_resource resource, rlim_t soft, rlim_t hard = RLIM_INFINITY) {
  rlimit limits{};
  check(::getrlimit(resource, &limits), "read a resource limit");
  limits.rlim_max = std::min(limits.rlim_max, hard);
  limits.rlim_cur = std::min(limits.rlim_max, soft);
  check(::setrlimit(resource, &limits), "set a resource limit");
}

long load(std::span<const sock_filter> code, unsigned long flags = 0) {
  const sock_fprog program{static_cast<unsigned short>(code.size()),
                           const_cast<sock_filter*>(code.data())};
  return ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program);
}

}  // namespace

void set_resource_limits(std::uint32_t processes) {
  const rlim_t with_keeper = rlim_t{processes} + 1;
  limit(RLIMIT_NPROC, with_keeper, with_keeper);
  limit(RLIMIT_NOFILE, kOpenFiles);
  limit(RLIMIT_STACK, kStackBytes);
  limit(RLIMIT_CORE, 0);
  for (const auto resource : {RLIMIT_AS, RLIMIT_CPU, RLIMIT_DATA, RLIMIT_FSIZE}) {
    limit(resource, RLIM_INFINITY);
  }
}

void become_sandbox_root() {
  check(::setgroups(0, nullptr), "drop the caller's groups");
  check(::setresgid(0, 0, 0), "become the sandbox's root");
  check(::setresuid(0, 0, 0), "become the sandbox's root");
  // A new user namespace starts with no inheritable or ambient capabilities, so after the next
  // `exec` the bounding set is all there is. EINVAL marks the end of this kernel's list.
  for (int capability = 0;; ++capability) {
    if (std::ranges::count(kKeptCapabilities, capability) > 0) continue;
    if (!check_unless(EINVAL, ::prctl(PR_CAPBSET_DROP, capability), "drop a capability")) return;
  }
}

void pin_to_cpus(const std::vector<std::size_t>& cpus) {
  cpu_set_t set{};
  for (const std::size_t cpu : cpus) CPU_SET(cpu, &set);
  check(::sched_setaffinity(0, sizeof set, &set), "choose the sandbox's CPUs");
  check(load(kAffinityGuard), "load a seccomp filter");
}

Fd load_seccomp_filter(bool rename_assist) {
  if (!rename_assist) {
    check(load(kAllowList), "load the seccomp filter");
    return {};
  }
  // Since Linux 5.19, a signal need not interrupt a rename that init has begun to help with.
  constexpr unsigned long kWaitKillable = 1UL << 5U;
  long listener = load(kAssistedAllowList, SECCOMP_FILTER_FLAG_NEW_LISTENER | kWaitKillable);
  if (listener < 0 && errno == EINVAL)
    listener = load(kAssistedAllowList, SECCOMP_FILTER_FLAG_NEW_LISTENER);
  if (listener < 0 && errno == EBUSY) {
    fail(
        ErrorCode::unsupported,
        "this process already runs under a seccomp listener, and the kernel allows one; create the "
        "sandbox with --rename-assist off");
  }
  return own(listener, "load the seccomp filter");
}

}  // namespace sandfork::isolation
