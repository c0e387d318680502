#include "local/init/rename_assist.hpp"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include <climits>

#include "base/errors.hpp"
#include "base/sys/files.hpp"

namespace sandfork::init {
namespace {

/// A path argument of the caller's, and the descriptor from which it is resolved.
struct Operand {
  int dir;
  std::uint64_t address;
};

struct Rename {
  pid_t caller;
  Operand from;
  Operand to;
  std::uint64_t flags;
};

Rename decode(const seccomp_notif& request) {
  const auto& arguments = request.data.args;
  const auto caller = static_cast<pid_t>(request.pid);
  const auto is = [&](long native, long on_i386) {
    return request.data.nr == (request.data.arch == AUDIT_ARCH_I386 ? on_i386 : native);
  };
#ifdef SYS_rename
  if (is(SYS_rename, 38)) return {caller, {AT_FDCWD, arguments[0]}, {AT_FDCWD, arguments[1]}, 0};
#endif
  return {caller,
          {static_cast<int>(arguments[0]), arguments[1]},
          {static_cast<int>(arguments[2]), arguments[3]},
          is(SYS_renameat2, 353) ? arguments[4] : 0};
}

/// Reads a path from the caller's memory, and returns one that leads init there through /proc.
std::string path_of(pid_t caller, const Operand& operand) {
  std::array<char, PATH_MAX + 1> text{};
  const iovec ours{text.data(), PATH_MAX};
  const iovec theirs{reinterpret_cast<void*>(operand.address), PATH_MAX};  // NOLINT(*-int-to-ptr)
  // The read stops at the first page that is not mapped.
  check(::process_vm_readv(caller, &ours, 1, &theirs, 1, 0), "read a path");
  const std::string process = "/proc/" + std::to_string(caller);
  if (text[0] == '/') return process + "/root" + text.data();
  const std::string start =
      operand.dir == AT_FDCWD ? "/cwd/" : "/fd/" + std::to_string(operand.dir) + "/";
  return process + start + text.data();
}

/// The source or the destination of a rename.
struct RenamePath {
  RenamePath(pid_t caller, const Operand& operand)
      : path(split_path(path_of(caller, operand))),
        status(stat_at(AT_FDCWD, path.parent + "/" + path.leaf)) {}

  bool is_directory() const { return status && S_ISDIR(status->st_mode); }
  Fd open_parent() const { return open_dir(AT_FDCWD, path.parent); }

  PathParts path;
  std::optional<Stat> status;
};

bool may_change(const Stat& process, const RenamePath& end) {
  const Stat dir = stat_of(end.open_parent().get());
  if (process.st_uid == 0 || process.st_uid == dir.st_uid) return true;
  const bool is_anothers = end.status && end.status->st_uid != process.st_uid;
  return (dir.st_mode & (S_IWGRP | S_IWOTH)) != 0 && ((dir.st_mode & S_ISVTX) == 0 || !is_anothers);
}

std::uint64_t mount_of(const RenamePath& end) {
  struct statx status{};
  check(::statx(end.open_parent().get(), "", AT_EMPTY_PATH, STATX_MNT_ID, &status),
        "stat a directory");
  return status.stx_mnt_id;
}

bool is_inside(const RenamePath& inner, const RenamePath& outer) {
  const auto real_parent = [](const RenamePath& end) {
    const std::string path = read_link(AT_FDCWD, proc_path(end.open_parent().get())).value_or("");
    return path == "/" ? path : path + "/";
  };
  return real_parent(inner).starts_with(real_parent(outer) + outer.path.leaf + "/");
}

/// Returns whether the kernel may get as far as asking overlayfs. A rebuild costs time and leaves
/// traces, so none is made for a rename that will plainly be refused, or will do nothing.
bool may_reach_overlay(const Rename& rename, const RenamePath& from, const RenamePath& to) {
  const Stat process = stat_at(AT_FDCWD, "/proc/" + std::to_string(rename.caller)).value_or(Stat{});
  if (!from.status || !is_plain_name(from.path.leaf) || !is_plain_name(to.path.leaf) ||
      !may_change(process, from) || !may_change(process, to) || mount_of(from) != mount_of(to) ||
      is_inside(to, from) || is_inside(from, to)) {
    return false;
  }
  const bool is_exchange = (rename.flags & RENAME_EXCHANGE) != 0;
  if (!to.status) return !is_exchange;
  return !same_file(*from.status, *to.status) && (rename.flags & RENAME_NOREPLACE) == 0 &&
         (is_exchange || to.is_directory());
}

/// Returns the error to answer with, or 0 to let the kernel go on.
int prepare(const Rename& rename, const exec::ReservedNames& reserved_names,
            RebuildFreeze::Parts parts) {
  const bool is_exchange = (rename.flags & RENAME_EXCHANGE) != 0;
  const RenamePath from(rename.caller, rename.from);
  if (!from.is_directory() && !is_exchange) return 0;
  const RenamePath to(rename.caller, rename.to);
  if (!may_reach_overlay(rename, from, to)) return 0;
  // Overlayfs would answer EXDEV before it checked that the destination is empty.
  if (to.status && !is_exchange &&
      !list_dir(open_dir(to.open_parent().get(), to.path.leaf).get()).empty())
    return ENOTEMPTY;
  const auto rebuild = [&](const RenamePath& end) {
    RebuildFreeze freeze(parts, rename.caller);
    make_renamable(end.open_parent().get(), end.path.leaf, reserved_names, freeze);
  };
  if (from.is_directory()) rebuild(from);
  if (to.is_directory() && is_exchange) rebuild(to);
  return 0;
}

}  // namespace

void tune_rename_listener(const Fd& listener) {
  // Since Linux 6.6 the caller and init can hand one CPU back and forth, which is much faster.
  constexpr unsigned long kSetFlags = SECCOMP_IOW(4, __u64);
  constexpr unsigned long kSyncWakeUp = 1;
  ::ioctl(listener.get(), kSetFlags, kSyncWakeUp);
}

void assist_rename(const Fd& listener, const exec::ReservedNames& reserved_names,
                   RebuildFreeze::Parts parts) {
  seccomp_notif request{};
  // ENOENT, here and below, means that a signal interrupted the caller.
  if (!check_unless(ENOENT, ::ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_RECV, &request),
                    "hear of a rename")) {
    return;
  }
  seccomp_notif_resp response{};
  response.id = request.id;
  try {
    response.error = -prepare(decode(request), reserved_names, parts);
  } catch (const Error& error) {
    // After any other failure, the kernel's own answer to the rename is the right one.
    if (error.code() == ErrorCode::exhausted) response.error = -ENOSPC;
  }
  if (response.error == 0) response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  check_unless(ENOENT, ::ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_SEND, &response),
               "answer a rename");
}

}  // namespace sandfork::init
