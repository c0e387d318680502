#include "local/common/isolation/overlay.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <future>
#include <system_error>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "local/common/isolation/staging_area.hpp"
#include "local/common/isolation/user_namespace.hpp"

namespace sandfork::isolation {
namespace {

/// A process could not return to the host's mount namespace, so a thread leaves it instead.
void on_own_thread(const std::function<void()>& action) {
  try {
    std::async(std::launch::async, action).get();
  } catch (const std::system_error& error) {
    fail_errno("mount the sandbox's files", {}, error.code().value());
  }
}

Fd copy_of_mount(const char* path, unsigned flags = 0) {
  return own(::open_tree(AT_FDCWD, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | flags), "open",
             path);
}

/// Nothing runs in the sandbox yet, so a path that passes this check stays a directory.
void ensure_mount_point(const std::string& path) {
  if (const auto status = stat_at(AT_FDCWD, path)) {
    if (S_ISDIR(status->st_mode)) return;
    fail_input("/" + path + " in the image is not a directory; remove it from the image");
  }
  make_dirs(AT_FDCWD, path, {.owner = kSandboxRoot});
}

/// Mounts the overlay and makes it the working directory.
void enter_overlay(const Overlay& overlay) {
  const Fd start = open_dir(AT_FDCWD, ".");
  // Layers are named by descriptor, from /proc/self/fd. Then 500 of them fit the one page that the
  // options may take, and no host path shows in the sandbox's mount table.
  std::vector<Fd> layers;
  const auto name_of = [&](const std::string& path) {
    layers.push_back(open_at(start.get(), path, {.flags = O_PATH | O_DIRECTORY}));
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
  check(::fchdir(open_dir(start.get(), overlay.work).get()), "enter the overlay");
  // Overlayfs mounts read-only, and reports no error, if it cannot fill its work folder.
  struct statvfs status{};
  check(::statvfs(".", &status), "inspect the sandbox's overlay");
  if ((status.f_flag & ST_RDONLY) != 0) fail_errno("mount the sandbox's overlay", {}, ENOSPC);
}

}  // namespace

AttachedOverlay attach_overlay(int mounts, const Overlay& overlay) {
  AttachedOverlay attached;
  on_own_thread([&] {
    // Overlayfs takes only layers that are in the caller's mount namespace.
    check(::unshare(CLONE_NEWNS), "make a mount namespace");
    attached.scratch_namespace = open_at(AT_FDCWD, "/proc/thread-self/ns/mnt");
    enter_overlay(overlay);
    for (const char* path : {"dev", "dev/shm", "proc", "sys"}) ensure_mount_point(path);
    const Fd root = copy_of_mount(".");
    // /dev/shm stays a folder of the overlay, so that snapshots hold it.
    const Fd shm = copy_of_mount("dev/shm");

    check(::setns(mounts, CLONE_NEWNS), "join the sandbox's mount namespace");
    // This thread's root and working directory stay in the staging area, under the overlay.
    attach_mount(root, ".");
    for (const char* name : kStaged)
      attach_mount(copy_of_mount(name, AT_RECURSIVE), name, root.get());
    attach_mount(shm, "dev/shm", root.get());
    attached.root = duplicate(root.get());
  });
  return attached;
}

void detach_overlay(int mounts) {
  on_own_thread([&] {
    check(::unshare(CLONE_FS), "unmount the sandbox's files");
    check(::setns(mounts, CLONE_NEWNS), "join the sandbox's mount namespace");
    check(::umount2("/", MNT_DETACH), "unmount the sandbox's files");
  });
}

}  // namespace sandfork::isolation
