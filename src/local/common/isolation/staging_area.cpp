#include "local/common/isolation/staging_area.hpp"

#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "local/common/isolation/user_namespace.hpp"

namespace sandfork::isolation {
namespace {

constexpr unsigned long kInert = MS_NOSUID | MS_NODEV | MS_NOEXEC;

void mount_new(const char* type, const char* target, unsigned long flags,
               const std::string& options = {}) {
  if (::mount(type, target, type, flags, options.c_str()) < 0) {
    const int error = errno;
    fail_errno("mount " + std::string(type) + " on", "/" + std::string(target), error);
  }
}

int bind_mount(const std::string& source, const std::string& target) {
  return ::mount(source.c_str(), target.c_str(), nullptr, MS_BIND, nullptr);
}

void hide(const std::string& path) {
  const auto status = stat_at(AT_FDCWD, path);
  if (!status) return;
  if (S_ISDIR(status->st_mode)) {
    mount_new("tmpfs", path.c_str(), MS_RDONLY | kInert, "size=4k,mode=555");
  } else {
    check(bind_mount("dev/null", path), "mask", path);
  }
}

void bind_read_only(const std::string& path) {
  if (!check_unless(ENOENT, bind_mount(path, path), "protect", path)) return;
  mount_attr attributes{};
  attributes.attr_set = MOUNT_ATTR_RDONLY;
  check(::mount_setattr(AT_FDCWD, path.c_str(), 0, &attributes, sizeof attributes), "protect",
        path);
}

}  // namespace

void attach_mount(const Fd& mount, const char* target, int dir) {
  check(::move_mount(mount.get(), "", dir, target, MOVE_MOUNT_F_EMPTY_PATH), "mount", target);
}

void enter_staging_area() {
  check(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make the mounts private");
  const Fd tmpfs = own(::fsopen("tmpfs", FSOPEN_CLOEXEC), "make a tmpfs");
  check(::fsconfig(tmpfs.get(), FSCONFIG_SET_STRING, "mode", "755", 0), "make a tmpfs");
  check(::fsconfig(tmpfs.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "make a tmpfs");
  const Fd staging = own(::fsmount(tmpfs.get(), FSMOUNT_CLOEXEC, 0), "make a tmpfs");
  // Mounts can go only on an attached mount.
  attach_mount(staging, ".");
  check(::fchdir(staging.get()), "enter a tmpfs");
  for (const char* name : kStaged) check(::mkdir(name, 0755), "make", name);
}

void mount_dev() {
  const std::string root = std::to_string(kSandboxRoot.uid);
  mount_new("tmpfs", "dev", MS_NOSUID | MS_NODEV,
            "mode=755,size=1m,nr_inodes=1k,uid=" + root + ",gid=" + root);
  check(::mkdir("dev/shm", 0755), "make", "/dev/shm");

  for (const std::string node : {"null", "zero", "full", "random", "urandom", "tty"}) {
    const std::string path = "/dev/" + node;
    const auto status = stat_at(AT_FDCWD, path);
    if (!status || !S_ISCHR(status->st_mode)) {
      fail(ErrorCode::unsupported, "the host's " + path + " is not a device");
    }
    check(::mknod(path.substr(1).c_str(), S_IFREG, 0), "make", path);
    check(bind_mount(path, path.substr(1)), "mount", path);
  }

  constexpr gid_t kTtyGroup = 5;
  check(::mkdir("dev/pts", 0755), "make", "/dev/pts");
  mount_new("devpts", "dev/pts", MS_NOSUID | MS_NOEXEC,
            "ptmxmode=666,mode=620,max=256,gid=" + std::to_string(outer_id(kTtyGroup)));

  constexpr std::array<std::pair<const char*, const char*>, 5> kLinks{{
      {"dev/ptmx", "pts/ptmx"},
      {"dev/fd", "/proc/self/fd"},
      {"dev/stdin", "/proc/self/fd/0"},
      {"dev/stdout", "/proc/self/fd/1"},
      {"dev/stderr", "/proc/self/fd/2"},
  }};
  for (const auto& [path, target] : kLinks) check(::symlink(target, path), "make", path);
}

void mount_proc_and_sys() {
  mount_new("proc", "proc", kInert);
  mount_new("sysfs", "sys", MS_RDONLY | kInert);
}

void mask_kernel_files() {
  for (const char* path : {"proc/acpi", "proc/asound", "proc/interrupts", "proc/kcore", "proc/keys",
                           "proc/latency_stats", "proc/sched_debug", "proc/scsi", "proc/timer_list",
                           "proc/timer_stats", "sys/firmware", "sys/devices/virtual/powercap"}) {
    hide(path);
  }
  const std::string cpus = "sys/devices/system/cpu/";
  if (stat_at(AT_FDCWD, cpus + "cpu0/thermal_throttle")) {
    for (const std::string& cpu : list_dir(open_dir(AT_FDCWD, cpus).get())) {
      hide(cpus + cpu + "/thermal_throttle");
    }
  }
  for (const char* path : {"proc/bus", "proc/fs", "proc/irq", "proc/sys", "proc/sysrq-trigger"}) {
    bind_read_only(path);
  }
}

void pivot_to_staging_area() {
  check(::syscall(SYS_pivot_root, ".", "."), "change the root");
  check(::umount2(".", MNT_DETACH), "detach the host's root");
  check(::chdir("/"), "enter the new root");
}

}  // namespace sandfork::isolation
