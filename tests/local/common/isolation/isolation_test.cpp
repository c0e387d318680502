// Tests what a sandbox cannot see or do. Each restriction has a control, which is the same probe in
// a place where it is allowed.
#include <netinet/in.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <sstream>

#include "base/sys/fd.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

class Isolation : public testing::Test {
 protected:
  std::string inside(const std::string& script) const { return sandbox.run(script).out; }

  Sandbox sandbox = create_sandbox(
      {.provider = local(), .user = "root", .network = NetworkPolicy{NetworkMode::deny_all}});
};

TEST_F(Isolation, EveryNamespaceIsItsOwn) {
  const Sandbox neighbour = create_sandbox({.provider = local()});
  for (const std::string kind : {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"}) {
    const std::string script = "readlink /proc/self/ns/" + kind;
    EXPECT_THAT(inside(script), testing::StartsWith(kind));
    EXPECT_NE(inside(script), run_on_host(script).out);
    EXPECT_NE(inside(script), output_of(neighbour, script));
  }
}

TEST_F(Isolation, ItsRootIsNobodyOnTheHost) {
  sandbox.processes().start({"sleep", "1000"});
  const int keeper = sandbox.raw<LocalSandbox>().keeper_pid().value_or(0);
  const HostResult ids = run_on_host("init=$(pgrep -x -P " + std::to_string(keeper) +
                                     " sandfork-init); ps -o uid=,gid= --ppid $(pgrep -P $init)");
  uid_t uid = 0;
  gid_t gid = 0;
  std::istringstream(ids.out) >> uid >> gid;
  EXPECT_GE(uid, 65536U) << ids.err;
  EXPECT_GE(gid, 65536U);
  EXPECT_NE(uid, ::geteuid());
  EXPECT_EQ(inside("id -G"), "0\n");
}

TEST_F(Isolation, TheHostsFilesVariablesAndProcessesAreOutOfSight) {
  const TempDir host;
  write_host_file(host / "file", "");
  ::setenv("HOST_ONLY", "1", 1);
  const std::string own_name = std::string(program_invocation_short_name).substr(0, 15);
  const std::string probe = "ls " + host.path().string() + " /../.." + host.path().string() +
                            " 2>/dev/null | grep -c ^file; env | grep -c ^HOST_ONLY; "
                            "cat /proc/[0-9]*/comm | grep -cx " +
                            own_name;
  EXPECT_THAT(run_on_host(probe).out, testing::MatchesRegex("2\n1\n[1-9][0-9]*\n"));
  EXPECT_EQ(create_sandbox({.provider = local()}).run(probe).out, "0\n0\n0\n");
}

TEST_F(Isolation, TheHostsLoopbackIsOutOfReach) {
  const Fd server(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  ASSERT_EQ(::bind(server.get(), generic, size), 0);
  ASSERT_EQ(::listen(server.get(), 1), 0);
  ASSERT_EQ(::getsockname(server.get(), generic, &size), 0);
  const std::string probe = "bash -c ': </dev/tcp/127.0.0.1/" +
                            std::to_string(ntohs(address.sin_port)) + "' && echo reached";
  EXPECT_EQ(run_on_host(probe).out, "reached\n");
  EXPECT_EQ(inside(probe), "");
  EXPECT_EQ(inside("grep -lx 0x9 /sys/class/net/*/flags"), "/sys/class/net/lo/flags\n");
  EXPECT_EQ(inside("tail -n +2 /proc/net/route"), "");
}

TEST_F(Isolation, ANeighbourCannotBeReadSignalledOrReached) {
  // The two sandboxes share every layer, which includes a FIFO and a file to lock.
  output_of(sandbox, "mkfifo fifo; touch lock");
  const Sandbox neighbour = std::move(sandbox.fork().at(0));
  Process server = sandbox.processes().start({"python3", "-c", R"py(
import ctypes, fcntl, os, signal, socket
open("/dev/shm/secret", "w")
held = [os.open("fifo", os.O_RDWR), open("lock"), socket.create_server(("127.0.0.1", 7000)),
        *(socket.create_server(name, family=socket.AF_UNIX) for name in ("\0abstract", "/tmp/socket"))]
fcntl.flock(held[1], fcntl.LOCK_EX)
ctypes.CDLL(None).shmget(7, 4096, 0o1666)
print(os.getpid(), end="", flush=True); signal.pause()
)py"});
  const Command probe{"python3", "-c", R"py(
import ctypes, fcntl, os, socket, sys
def works(action):
    try: action()
    except (OSError, AssertionError): return 0
    return 1
def holds(condition): assert condition
pid = int(sys.argv[1])
print(*map(works, [
    lambda: open("/dev/shm/secret"),
    lambda: os.open("fifo", os.O_WRONLY | os.O_NONBLOCK),
    lambda: holds(not works(lambda: fcntl.flock(open("lock"), fcntl.LOCK_EX | fcntl.LOCK_NB))),
    lambda: socket.create_connection(("127.0.0.1", 7000)),
    lambda: socket.socket(socket.AF_UNIX).connect("\0abstract"),
    lambda: socket.socket(socket.AF_UNIX).connect("/tmp/socket"),
    lambda: holds(ctypes.CDLL(None).shmget(7, 0, 0) >= 0),
    lambda: (holds(pid != os.getpid()), os.kill(pid, 0)),
]))
)py",
                      server.read().value_or(Output{}).bytes};
  EXPECT_EQ(output_of(sandbox, probe), "1 1 1 1 1 1 1 1\n");
  EXPECT_EQ(output_of(neighbour, probe), "0 0 0 0 0 0 0 0\n");
}

TEST_F(Isolation, ACommandInheritsNothingFromTheClient) {
  const std::string probe =
      "ls /proc/$$/fd | xargs; umask; grep ^SigIgn /proc/$$/status; ulimit -t";
  const HostResult result =
      run_on_host("exec 7</; umask 077; trap '' USR1; ulimit -St 999; sh -c '" + probe + "'; " +
                  built_program("sandfork") + " run -- sh -c '" + probe + "'");
  EXPECT_THAT(result.out,
              testing::MatchesRegex("0 1 2[ 0-9]* 7\n0077\nSigIgn:\t0*[1-9a-f]+[0-9a-f]*\n999\n"
                                    "0 1 2[ 3-4]*\n0022\nSigIgn:\t0+\nunlimited\n"));
}

TEST_F(Isolation, ItHasOnlyHarmlessDevices) {
  EXPECT_EQ(inside("for f in /dev/* /dev/*/*; do [ -b $f -o -c $f -a ! -h $f ] && echo $f; done | "
                   "sort | xargs"),
            "/dev/full /dev/null /dev/pts/ptmx /dev/random /dev/tty /dev/urandom /dev/zero\n");
  EXPECT_EQ(inside("chmod 600 /dev/null || echo refused; touch own; chmod 600 own && echo changed"),
            "refused\nchanged\n");
}

TEST_F(Isolation, NoFileCallBorrowsInitsRightToTrace) {
  sandbox.processes().start({"sleep", "1000"});
  const std::string pid = std::to_string(sandbox.processes().list().at(0).pid);
  EXPECT_THAT(sandbox.files().read("/proc/self/status"), HasSubstr("CapPrm:\t00000000a80425fb"));
  EXPECT_THAT(inside("cat /proc/1/status"), HasSubstr("CapPrm:\t00000000a80c25fb"));
  EXPECT_THAT(sandbox.files().read("/proc/" + pid + "/environ"), HasSubstr("HOME"));
  EXPECT_FAILS(permission, "/proc/1/environ", sandbox.files().read("/proc/1/environ"));
}

TEST_F(Isolation, ASandboxCannotForgeOverlayAttributes) {
  // If overlayfs took this attribute as its own, the restore would lose all else in /etc.
  inside(
      R"(python3 -c 'import os; os.setxattr("/etc", "user.overlay.opaque", b"y")'; mknod /etc/gone c 0 0)");
  sandbox.processes().start({"sleep", "1000"});
  EXPECT_TRUE(sandbox.fork().at(0).files().exists("/etc/passwd"));
}

#ifdef __x86_64__
TEST_F(Isolation, The32BitSystemCallsAreFilteredToo) {
  sandbox.files().upload(built_program("sandfork-probe"), "/probe");
  if (run_on_host(built_program("sandfork-probe") + " i386 20 0").out != "ok")
    GTEST_SKIP() << "this kernel has no 32-bit system calls";
  EXPECT_EQ(inside("/probe i386 20 0"), "ok");               // getpid
  EXPECT_EQ(inside("/probe i386 310 0x10000000"), "EPERM");  // unshare
  EXPECT_EQ(inside("/probe i386 102 1"), "ENOSYS");          // socketcall
  EXPECT_EQ(run_on_host(built_program("sandfork-probe") + " i386 102 1").out, "EFAULT");
}
#endif

TEST_F(Isolation, DangerousSystemCallsAreRefused) {
  const std::string probe = built_program("sandfork-probe");
  sandbox.files().upload(probe, "/probe");
  // With these arguments the unsandboxed control does nothing either, or affects only itself.
  const std::vector<std::pair<std::vector<long>, std::string>> calls{
      {{SYS_unshare, CLONE_NEWUSER}, "EPERM"},
      {{SYS_clone, CLONE_NEWUSER | CLONE_FS}, "EPERM"},
      {{SYS_clone3}, "ENOSYS"},
      {{SYS_setns, -1}, "EPERM"},
      {{SYS_mount}, "EPERM"},
      {{SYS_ioctl, -1, TIOCSTI}, "EPERM"},
      {{SYS_ioctl, -1, TIOCLINUX | (1L << 32)}, "EPERM"},
      {{SYS_keyctl, -1}, "EPERM"},
      {{SYS_add_key}, "EPERM"},
      {{SYS_open_tree, -1}, "EPERM"},
      {{SYS_userfaultfd, -1}, "EPERM"},
      {{SYS_pidfd_getfd, -1}, "EPERM"},
      {{SYS_io_uring_enter, -1}, "ENOSYS"},
      {{SYS_socket, AF_ALG, -1}, "EAFNOSUPPORT"},
      {{SYS_personality, 0x0400000}, "ENOSYS"},
      {{SYS_socket, AF_VSOCK, -1}, "EAFNOSUPPORT"},
      {{SYS_socket, AF_PACKET | (1L << 32), -1}, "EAFNOSUPPORT"},
  };
  for (const auto& [numbers, refusal] : calls) {
    std::string arguments = " syscall";
    for (const long number : numbers) arguments += " " + std::to_string(number);
    EXPECT_EQ(inside("/probe" + arguments), refusal) << arguments;
    EXPECT_THAT(run_on_host(probe + arguments).out, testing::AllOf(Not(refusal), Not("")))
        << arguments;
  }
  EXPECT_EQ(inside("/probe syscall " + std::to_string(SYS_unshare) + " 0x400"), "ok");
}

TEST_F(Isolation, RootHasOnlyDockersCapabilities) {
  EXPECT_EQ(inside("grep ^Cap /proc/self/status | cut -f2"),
            "0000000000000000\n00000000a80425fb\n00000000a80425fb\n00000000a80425fb\n"
            "0000000000000000\n");
  EXPECT_EQ(inside("mknod fifo p && echo fifo; mknod disk b 8 0 && echo disk"), "fifo\n");
}

TEST_F(Isolation, KernelFilesAreMaskedOrReadOnly) {
  const std::string probe = "for f in uptime interrupts; do head -c 1 /proc/$f | wc -c; done";
  EXPECT_EQ(run_on_host(probe).out, "1\n1\n");
  EXPECT_EQ(inside(probe), "1\n0\n");
  EXPECT_EQ(
      inside("for m in / /sys /proc/sys /proc/irq; do findmnt -no VFS-OPTIONS $m; done | cut -c-2"),
      "rw\nro\nro\nro\n");
}

TEST_F(Isolation, InitCannotBeReadOrKilled) {
  EXPECT_EQ(
      inside("for p in $$ $PPID 1; do readlink /proc/$p/exe >/dev/null && echo yes || echo no; "
             "done; kill -9 1; kill -STOP 1 $PPID; echo on"),
      "yes\nno\nno\non\n");
  EXPECT_EQ(inside("echo still"), "still\n");
  EXPECT_THAT(sandbox.files().read("/proc/self/comm"), HasSubstr("sandfork-init"));
  EXPECT_FAILS(invalid_input, "/proc/self/exe", sandbox.files().read("/proc/self/exe"));
}

TEST_F(Isolation, KillingItsSupervisorDoesNotFreeACommand) {
  // The input comes once the supervisor has announced the command.
  const std::string script = "read go; setsid sleep 1000 & kill -9 $PPID; sleep 1000";
  EXPECT_EQ(sandbox.run(script, {.input = "\n"}).exit_code, 137);
  EXPECT_TRUE(eventually([&] { return inside("pgrep -cx sleep") == "0\n"; }));
}

}  // namespace
}  // namespace sandfork::test
