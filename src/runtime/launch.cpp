#include "runtime/launch.hpp"

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/process.hpp"
#include "init/protocol.hpp"
#include "runtime/confinement.hpp"
#include "runtime/id_range.hpp"

namespace sandfork::runtime {
namespace {

using namespace std::chrono_literals;

constexpr auto kStartLimit = 60s;

/// As in Docker, loopback is up, anyone may bind a low port, and `ping` needs no raw socket.
void set_up_network() {
  const Fd socket = own(::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "make a socket");
  ifreq loopback{};
  std::string_view("lo").copy(loopback.ifr_name, IFNAMSIZ - 1);
  loopback.ifr_flags = IFF_UP;
  check(::ioctl(socket.get(), SIOCSIFFLAGS, &loopback), "bring up loopback");
  write_setting("proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
  write_setting("proc/sys/net/ipv4/ping_group_range",
                std::to_string(outer_id(0)) + " " + std::to_string(outer_id(kIdCount - 1)));
}

/// Made last, so it owns none of the other namespaces: its root cannot undo a mount or a route.
void enter_user_namespace(Channel& keeper) {
  const Fd root = open_at(AT_FDCWD, "/", {.flags = O_PATH});
  const Fd network = open_at(AT_FDCWD, "/proc/self/ns/net");
  check(::unshare(CLONE_NEWUSER), "make the sandbox's user namespace");
  keeper.send(Done{}, {root.get(), network.get()});
  keeper.expect<Done>();  // The keeper has mapped our ids.
}

void detach_from_keeper() {
  // After the change of ids, which clears it. Had the keeper died before, init reads a hang-up.
  check(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie init to its keeper");
  check(::setsid(), "start a session");
  reset_signals();
  const Fd null = open_at(AT_FDCWD, "/dev/null", {.flags = O_RDWR});
  for (const int stream : {0, 1, 2}) check(::dup2(null.get(), stream), "open /dev/null");
}

[[noreturn]] void execute_init(int program, const Channel& keeper, const Fd& renames) {
  constexpr int kUnused = init::kRenamesFd + 1;
  check(::close_range(init::kKeeperFd, ~0U, CLOSE_RANGE_CLOEXEC), "close descriptors");
  const Fd kept_program = duplicate(program, kUnused);
  const Fd kept_channel = duplicate(keeper.fd(), kUnused);
  std::vector<std::string> argv{init::kProgramName};
  if (renames) {
    check(::dup2(duplicate(renames.get(), kUnused).get(), init::kRenamesFd),
          "pass init its listener");
    argv.emplace_back(init::kAssistRenames);
  }
  check(::dup2(kept_channel.get(), init::kKeeperFd), "pass init its channel");
  const std::array<char*, 1> no_variables{};
  ::execveat(kept_program.get(), "", c_strings(argv).data(), no_variables.data(), AT_EMPTY_PATH);
  fail_errno("start", argv[0]);
}

[[noreturn]] void become_init(const LaunchPlan& plan, Channel& keeper) noexcept {
  try {
    for (const Cgroup& cgroup : plan.resources.cgroups) join(cgroup);
    check(::unshare(CLONE_NEWCGROUP), "make the cgroup namespace");
    if (plan.network >= 0) check(::setns(plan.network, CLONE_NEWNET), "join the network namespace");
    check(::sethostname(init::kHostname.data(), init::kHostname.size()), "set the host name");
    set_resource_limits(plan.resources.processes);
    if (plan.resources.cpus) pin_to_cpus(*plan.resources.cpus);
    enter_overlay(plan.overlay);
    mount_dev();
    mount_proc_and_sys();
    if (plan.network < 0) set_up_network();
    mask_kernel_files();
    pivot_to_overlay();
    enter_user_namespace(keeper);
    become_sandbox_root();
    detach_from_keeper();
    execute_init(plan.program, keeper, load_seccomp_filter(plan.rename_assist));
  } catch (...) {
    report_current_error(keeper);
  }
  ::_exit(EXIT_FAILURE);
}

void map_sandbox_ids(pid_t pid) {
  const std::string map = "0 " + std::to_string(outer_id(0)) + " " + std::to_string(kIdCount);
  write_setting("/proc/" + std::to_string(pid) + "/uid_map", map);
  write_setting("/proc/" + std::to_string(pid) + "/gid_map", map);
}

}  // namespace

Launched launch(const LaunchPlan& plan) {
  auto [ours, theirs] = make_socket_pair();
  const unsigned long namespaces = CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS |
                                   (plan.network < 0 ? CLONE_NEWNET : 0);
  Launched launched;
  const pid_t pid = fork_with(namespaces, "make the sandbox's namespaces", &launched.process);
  if (pid == 0) {
    ours.reset();
    Channel keeper(std::move(theirs));
    become_init(plan, keeper);
  }
  theirs.reset();
  launched.pid = pid;
  launched.init = Channel(std::move(ours));
  ScopeGuard end_on_failure([&] { kill_and_wait(launched.process); });

  const Patience patience{.deadline = deadline_after(kStartLimit)};
  launched.init.expect<Done>(patience);
  map_sandbox_ids(pid);
  launched.init.send(Done{});
  launched.root = launched.init.take_fd();
  launched.network = launched.init.take_fd();
  launched.init.expect<Done>(patience);
  end_on_failure.dismiss();
  return launched;
}

void kill_and_wait(const Fd& process) {
  signal_process(process, SIGKILL);
  wait_for(process.get(), POLLIN);
}

}  // namespace sandfork::runtime
