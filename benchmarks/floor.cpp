#include "floor.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <filesystem>

#include "apps/bench/stopwatch.hpp"
#include "base/errors.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork::benchmarks {
namespace {

using Strings = std::vector<std::string>;

/// Compiles a seccomp allow list of the usual size into a binary tree.
std::string compile_filter() {
  scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));
  seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, 2);
  for (int call = 0; call < 450; ++call) {
    if (call != SYS_mount) seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, 0, nullptr);
  }
  const Fd code = own(::memfd_create("filter", MFD_CLOEXEC), "make a file in memory");
  seccomp_export_bpf(filter, code.get());
  seccomp_release(filter);
  return read_file(AT_FDCWD, proc_path(code.get())).value_or("");
}

bool has_unified_cgroups() { return stat_at(AT_FDCWD, "/sys/fs/cgroup/cgroup.procs").has_value(); }

/// Makes a cgroup below ours in each hierarchy that a sandbox would use.
Strings cgroups_to_make() {
  const std::string own_groups = read_file(AT_FDCWD, "/proc/self/cgroup").value_or("");
  const Strings wanted =
      has_unified_cgroups() ? Strings{""} : Strings{"cpu", "memory", "pids", "freezer"};
  Strings paths;
  for (const std::string_view line : split(own_groups, '\n')) {
    const auto fields = split(line, ':');
    for (const std::string& controller : wanted) {
      if (fields.size() != 3 || split(fields[1], ',')[0] != controller) continue;
      paths.push_back("/sys/fs/cgroup/" + controller + std::string(fields[2]) + "/sandfork-floor-" +
                      std::to_string(::getpid()));
    }
  }
  return paths;
}

void mount_on(const std::string& target, const std::string& source, unsigned long flags,
              const std::string& options = "") {
  check(::mount(source.c_str(), target.c_str(), source.c_str(), flags, options.c_str()), "mount",
        target);
}

void mount_filesystems(const Fd& image) {
  mount_on("/", "", MS_REC | MS_PRIVATE);
  mount_on("root", "overlay", 0,
           "userxattr,volatile,upperdir=upper,workdir=work,lowerdir=" + proc_path(image.get()));
  check(::chdir("root"), "enter the overlay");
  mount_on("proc", "proc", 0);
  mount_on("dev", "tmpfs", 0, "mode=755");
  for (const std::string node : {"null", "zero", "full", "random", "urandom", "tty"}) {
    create_file(AT_FDCWD, "dev/" + node);
    mount_on("dev/" + node, "/dev/" + node, MS_BIND);
  }
  for (const char* folder : {"dev/pts", "dev/shm"}) check(::mkdir(folder, 0755), "make", folder);
  mount_on("dev/pts", "devpts", 0);
  for (const char* path : {"proc/kcore", "proc/keys", "proc/timer_list", "proc/interrupts"}) {
    if (stat_at(AT_FDCWD, path)) mount_on(path, "/dev/null", MS_BIND);
  }
  for (const char* path : {"proc/sys", "proc/irq", "proc/bus", "proc/fs"}) {
    mount_on(path, path, MS_BIND);
    mount_on(path, "", MS_BIND | MS_REMOUNT | MS_RDONLY);
  }
  check(::syscall(SYS_pivot_root, ".", "."), "change the root");
  check(::umount2(".", MNT_DETACH), "detach the host's root");
}

void raise_loopback() {
  ifreq loopback{};
  std::string_view("lo").copy(loopback.ifr_name, 2);
  loopback.ifr_flags = IFF_UP;
  check(::ioctl(::socket(AF_INET, SOCK_DGRAM, 0), SIOCSIFFLAGS, &loopback), "raise loopback");
}

bool await_byte(const Fd& link) {
  std::array<char, 1> byte{};
  return read_some(link.get(), byte, "the link") == 1;
}

struct Setting {
  std::string image;
  std::string folder;
  std::string filter = compile_filter();
  Strings cgroups = cgroups_to_make();
};

/// This is PID 1. It answers the first byte once it is set up, and runs `true` for each later one.
void be_sandbox(Setting& setting, const Fd& link) {
  await_byte(link);
  // A thread that moves itself on cgroup v1 avoids a lock that takes milliseconds.
  if (!has_unified_cgroups()) {
    for (const std::string& cgroup : setting.cgroups) write_setting(cgroup + "/tasks", "0");
  }
  const Fd image = open_at(AT_FDCWD, setting.image, {.flags = O_PATH});
  check(::chdir(setting.folder.c_str()), "enter", setting.folder);
  check(::setgid(0) | ::setuid(0), "become root");
  mount_filesystems(image);
  raise_loopback();
  const sock_fprog program{static_cast<unsigned short>(setting.filter.size() / sizeof(sock_filter)),
                           reinterpret_cast<sock_filter*>(setting.filter.data())};
  check(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program), "load the filter");

  for (write_all(link.get(), "!", ""); await_byte(link); write_all(link.get(), "!", "")) {
    // NOLINTBEGIN(*vfork,*Vfork,*unsafe-functions): vfork is the cheapest way to start it.
    if (::vfork() == 0) {
      ::execle("/bin/true", "true", nullptr, nullptr);
      ::_exit(1);
    }
    // NOLINTEND(*vfork,*Vfork,*unsafe-functions)
    int status = 0;
    if (::wait(&status) < 0 || status != 0) fail(ErrorCode::internal, "`true` failed");
  }
}

pid_t start_sandbox(Setting& setting, const IdRange& ids, Fd& link) {
  for (const char* part : {"", "/upper", "/work", "/root"}) {
    const std::string path = setting.folder + part;
    check(::mkdir(path.c_str(), 0755) | ::chown(path.c_str(), ids.first_uid, ids.first_gid), "make",
          path);
  }
  for (const std::string& cgroup : setting.cgroups)
    check(::mkdir(cgroup.c_str(), 0755), "make", cgroup);
  auto [ours, theirs] = make_socket_pair();
  const pid_t pid = fork_with(CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET |
                                  CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP,
                              "make namespaces");
  if (pid == 0) {
    ours.reset();
    try {
      be_sandbox(setting, theirs);
    } catch (const Error& error) {
      std::fprintf(stderr, "floor: %s\n", error.what());
    }
    ::_exit(0);
  }
  link = std::move(ours);
  const std::string proc = "/proc/" + std::to_string(pid);
  write_setting(proc + "/uid_map", "0 " + std::to_string(ids.first_uid) + " 65536");
  write_setting(proc + "/gid_map", "0 " + std::to_string(ids.first_gid) + " 65536");
  if (has_unified_cgroups())
    write_setting(setting.cgroups.at(0) + "/cgroup.procs", std::to_string(pid));
  return pid;
}

}  // namespace

FloorTimes measure_floor(const std::string& image, const IdRange& ids, const std::string& scratch) {
  static Setting setting;
  setting.image = image;
  setting.folder = scratch + "/floor";
  const auto remove_cgroups = [&] {
    for (const std::string& cgroup : setting.cgroups) {
      while (::rmdir(cgroup.c_str()) < 0 && errno == EBUSY) ::usleep(100);
    }
  };
  const ScopeGuard clean_up([&] {
    remove_cgroups();
    std::filesystem::remove_all(setting.folder);
  });

  Fd link;
  pid_t pid = 0;
  const auto exchange = [&] {
    write_all(link.get(), "?", "the link");
    if (!await_byte(link)) fail(ErrorCode::internal, "the floor's sandbox failed");
  };
  FloorTimes times;
  times.create = bench::milliseconds_of([&] {
    pid = start_sandbox(setting, ids, link);
    exchange();
  });
  times.exec = bench::milliseconds_of(exchange);
  times.destroy = bench::milliseconds_of([&] {
    link.reset();
    ::waitpid(pid, nullptr, 0);
    remove_cgroups();
  });
  return times;
}

}  // namespace sandfork::benchmarks
