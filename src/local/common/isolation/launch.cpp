#include "local/common/isolation/launch.hpp"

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
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "exec/workers/protocol.hpp"
#include "local/common/isolation/confinement.hpp"
#include "local/common/isolation/staging_area.hpp"
#include "local/common/isolation/user_namespace.hpp"

namespace sandfork::isolation {
namespace {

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

/// Tells the keeper that init is isolated. It comes with descriptors of the sandbox's /proc, and of
/// its mount and network namespaces.
struct Isolated {
  static constexpr std::uint32_t kType = 151;
  Timeline timeline{};
  /// Whether the file from `mount_cgroup_view` comes with the message too.
  bool has_memory_usage = false;
  static auto fields(auto& m) { return std::tie(m.timeline, m.has_memory_usage); }
};

/// The user namespace is made last, so that it owns none of the other namespaces. Its root
/// therefore cannot undo a mount or a route.
void enter_user_namespace(Channel& keeper, Timeline timeline, const Fd& memory_usage) {
  const Fd proc = open_dir(AT_FDCWD, "/proc");
  const Fd mounts = open_at(AT_FDCWD, "/proc/self/ns/mnt");
  const Fd network = open_at(AT_FDCWD, "/proc/self/ns/net");
  check(::unshare(CLONE_NEWUSER), "make the sandbox's user namespace");
  timeline.finished("make the user namespace");
  if (memory_usage) {
    keeper.send(Isolated{std::move(timeline), true},
                {proc.get(), mounts.get(), network.get(), memory_usage.get()});
  } else {
    keeper.send(Isolated{std::move(timeline)}, {proc.get(), mounts.get(), network.get()});
  }
}

void detach_from_keeper() {
  // A change of ids clears this setting. If the keeper is dead already, init reads a hang-up.
  check(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie init to its keeper");
  check(::setsid(), "start a session");
  reset_signals();
  const Fd null = open_at(AT_FDCWD, "/dev/null", {.flags = O_RDWR});
  for (const int stream : {0, 1, 2}) check(::dup2(null.get(), stream), "open /dev/null");
}

[[noreturn]] void execute_init(int program, const Channel& keeper, const Fd& renames) {
  constexpr int kUnused = exec::kRenamesFd + 1;
  check(::close_range(exec::kKeeperFd, ~0U, CLOSE_RANGE_CLOEXEC), "close descriptors");
  const Fd kept_program = duplicate(program, kUnused);
  const Fd kept_channel = duplicate(keeper.fd(), kUnused);
  std::vector<std::string> argv{exec::kProgramName};
  if (renames) {
    check(::dup2(duplicate(renames.get(), kUnused).get(), exec::kRenamesFd),
          "pass init its listener");
    argv.emplace_back(exec::kAssistRenames);
  }
  check(::dup2(kept_channel.get(), exec::kKeeperFd), "pass init its channel");
  const std::array<char*, 1> no_variables{};
  ::execveat(kept_program.get(), "", c_strings(argv).data(), no_variables.data(), AT_EMPTY_PATH);
  fail_errno("start", argv[0]);
}

void enter_namespaces(int network) {
  check(::unshare(CLONE_NEWNS | CLONE_NEWUTS | CLONE_NEWIPC | (network < 0 ? CLONE_NEWNET : 0)),
        "make the sandbox's namespaces");
  if (network >= 0) check(::setns(network, CLONE_NEWNET), "join the network namespace");
  check(::sethostname(exec::kHostname.data(), exec::kHostname.size()), "set the host name");
}

void apply_limits(const Resources& resources) {
  for (const Cgroup& cgroup : resources.cgroups) join_cgroup(cgroup);
  check(::unshare(CLONE_NEWCGROUP), "make the cgroup namespace");
  set_resource_limits(resources.processes);
  if (!resources.cpus.empty()) pin_to_cpus(resources.cpus);
}

/// The keeper writes a byte when the outer namespace's ids are mapped, and one when the sandbox's
/// are. The channel is not used for that, since init's program must find all that follows on it.
void await_ids(const Fd& mapped) {
  std::array<char, 1> byte{};
  if (read_some(mapped.get(), byte, "a pipe") == 0) throw Hangup();
}

[[noreturn]] void become_init(int program, int network, Channel& keeper,
                              const Fd& mapped) noexcept {
  try {
    Timeline timeline;
    timeline.finished("start");
    enter_namespaces(network);
    timeline.finished("make namespaces");
    await_ids(mapped);
    enter_staging_area();
    mount_dev();
    timeline.finished("mount /dev");
    mount_proc_and_sys();
    if (network < 0) set_up_network();
    mask_kernel_files();
    timeline.finished("mount and mask /proc and /sys");

    const auto plan = keeper.expect<LaunchPlan>();
    timeline.finished("wait for the keeper");
    apply_limits(plan.resources);
    const Fd memory_usage = mount_cgroup_view(plan.resources.view);
    timeline.finished("join cgroups");
    pivot_to_staging_area();
    timeline.finished("change the root");
    enter_user_namespace(keeper, std::move(timeline), memory_usage);
    const Fd renames = load_seccomp_filter(plan.rename_assist);  // The keeper maps ids meanwhile.
    await_ids(mapped);
    become_sandbox_root();
    detach_from_keeper();
    execute_init(program, keeper, renames);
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

Launch::Launch(int program, int network) {
  finished("start");
  auto [ours, theirs] = make_socket_pair();
  Pipe mapped = make_pipe();
  launched_.pid = fork_with(CLONE_NEWPID, "make the sandbox's namespaces", &launched_.process);
  if (launched_.pid == 0) {
    ours.reset();
    mapped.write.reset();
    Channel keeper(std::move(theirs));
    become_init(program, network, keeper, mapped.read);
  }
  launched_.init = Channel(std::move(ours));
  mapped_ = std::move(mapped.write);
  finished("fork init");
}

void Launch::note_mapped_ids() {
  // If the process has failed, `proceed` or `finish` reports why.
  succeeds([&] { write_all(mapped_.get(), "!", "a pipe"); });
}

void Launch::proceed(const LaunchPlan& plan) {
  try {
    launched_.init.send(plan, {}, {.deadline = deadline_after(kStartLimit)});
  } catch (const Hangup&) {
    launched_.init.expect<Isolated>();  // This throws the error that the process reported.
  }
}

Launched Launch::finish() {
  const WaitContext wait{.deadline = deadline_after(kStartLimit)};
  auto isolated = launched_.init.expect<Isolated>(wait);
  launched_.timelines.init = std::move(isolated.timeline);
  finished("wait for init");
  map_sandbox_ids(launched_.pid);
  note_mapped_ids();
  launched_.proc = launched_.init.take_fd();
  launched_.mounts = launched_.init.take_fd();
  launched_.network = launched_.init.take_fd();
  if (isolated.has_memory_usage) launched_.memory_usage = launched_.init.take_fd();
  finished("map ids");
  return std::move(launched_);
}

void Launch::abandon() noexcept {
  if (launched_.process) best_effort([this] { kill_and_wait(launched_.process); });
  launched_.process.reset();
}

void kill_and_wait(const Fd& process) {
  signal_process(process, SIGKILL);
  wait_for(process.get(), POLLIN);
}

}  // namespace sandfork::isolation
