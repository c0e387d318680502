#include "local/common/isolation/root_filesystem.hpp"

#include <sys/mount.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <system_error>
#include <utility>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "local/common/isolation/user_namespace.hpp"

namespace sandfork::isolation {
namespace {

constexpr unsigned long kInert = MS_NOSUID | MS_NODEV | MS_NOEXEC;
constexpr std::array kStaged{"dev", "proc", "sys"};

void mount_new(const char* type, const char* target, unsigned long flags,
               const std::string& options = {}) {
  if (::mount(type, target, type, flags, options.c_str()) < 0) {
    const int error = errno;
    fail_errno("mount " + std::string(type) + " on", "/" + std::string(target), error);
  }
}

void attach(const Fd& mount, const char* target) {
  check(::move_mount(mount.get(), "", AT_FDCWD, target, MOVE_MOUNT_F_EMPTY_PATH), "mount", target);
}

int bind_mount(const std::string& source, const std::string& target) {
  return ::mount(source.c_str(), target.c_str(), nullptr, MS_BIND, nullptr);
}

/// Nothing runs in the sandbox yet, so a path that passes this check stays a directory.
void ensure_mount_point(const std::string& path) {
  if (const auto status = stat_at(AT_FDCWD, path)) {
    if (S_ISDIR(status->st_mode)) return;
    fail_input("/" + path + " in the image is not a directory; remove it from the image");
  }
  make_dirs(AT_FDCWD, path, {.owner = kSandboxRoot});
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

StagingArea enter_staging_area() {
  check(::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), "make the mounts private");
  StagingArea staging{.mounts = Fd(), .start = open_dir(AT_FDCWD, ".")};
  const Fd tmpfs = own(::fsopen("tmpfs", FSOPEN_CLOEXEC), "make a tmpfs");
  check(::fsconfig(tmpfs.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0), "make a tmpfs");
  staging.mounts = own(::fsmount(tmpfs.get(), FSMOUNT_CLOEXEC, 0), "make a tmpfs");
  // Mounts can go only on an attached mount. The folder that it covers is still open as `start`.
  attach(staging.mounts, ".");
  check(::fchdir(staging.mounts.get()), "enter a tmpfs");
  for (const char* name : kStaged) check(::mkdir(name, 0755), "make", name);
  return staging;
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

void enter_overlay(const StagingArea& staging, const Overlay& overlay) {
  // Layers are named by descriptor, from /proc/self/fd. Then 500 of them fit the one page that the
  // options may take, and no host path shows in the sandbox's mount table.
  std::vector<Fd> layers;
  const auto name_of = [&](const std::string& path) {
    layers.push_back(open_at(staging.start.get(), path, {.flags = O_PATH | O_DIRECTORY}));
    return std::to_string(layers.back().get());
  };
  std::vector<std::string> lower;
  lower.reserve(overlay.lower.size());
  for (const std::string& path : overlay.lower) lower.push_back(name_of(path));
  const std::string work = name_of(overlay.work);
  std::string options = "userxattr,index=off,lowerdir=" + join(lower, ":");
  options += ",upperdir=" + name_of(overlay.upper) + ",workdir=" + work;
  if (!overlay.durable) options += ",volatile";

  check(::chdir("/proc/self/fd"), "enter", "/proc/self/fd");
  if (::mount("overlay", work.c_str(), "overlay", MS_NODEV, options.c_str()) < 0) {
    if (errno == ENOSPC || errno == EDQUOT) fail_errno("mount the sandbox's overlay");
    const std::string reason = std::generic_category().message(errno);
    fail(ErrorCode::unsupported,
         "cannot mount the sandbox's overlay: " + reason + "; `sandfork doctor` shows the fix");
  }
  check(::fchdir(open_dir(staging.start.get(), overlay.work).get()), "enter the overlay");
  // Overlayfs mounts read-only, and reports no error, if it cannot fill its work folder.
  struct statvfs status{};
  check(::statvfs(".", &status), "inspect the sandbox's overlay");
  if ((status.f_flag & ST_RDONLY) != 0) fail_errno("mount the sandbox's overlay", {}, ENOSPC);
}

void move_mounts_from(const StagingArea& staging) {
  for (const char* path : {"dev", "dev/shm", "proc", "sys"}) ensure_mount_point(path);
  // /dev/shm stays a folder of the overlay, so that snapshots hold it.
  const Fd shm = own(::open_tree(AT_FDCWD, "dev/shm", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC), "open",
                     "/dev/shm");
  for (const char* name : kStaged)
    check(::move_mount(staging.mounts.get(), name, AT_FDCWD, name, 0), "mount", name);
  attach(shm, "dev/shm");
}

void pivot_to_overlay() {
  check(::syscall(SYS_pivot_root, ".", "."), "change the root");
  check(::umount2(".", MNT_DETACH), "detach the host's root");
  check(::chdir("/"), "enter the new root");
}

}  // namespace sandfork::isolation
