#include "init/rename_assist.hpp"

#include <linux/audit.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>

#include <climits>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "init/rebuild.hpp"

namespace sandfork::init {
namespace {

/// A path argument of the caller's, and the descriptor that it starts from.
struct Operand {
  int dir;
  std::uint64_t address;
};

/// What the call would move: its source, and in an exchange its destination too.
std::vector<Operand> moved_by(const seccomp_data& call) {
  const auto is = [&](long native, long on_i386) {
    return call.nr == (call.arch == AUDIT_ARCH_I386 ? on_i386 : native);
  };
#ifdef SYS_rename
  if (is(SYS_rename, 38)) return {{AT_FDCWD, call.args[0]}};
#endif
  std::vector<Operand> moved{{static_cast<int>(call.args[0]), call.args[1]}};
  if (is(SYS_renameat2, 353) && (call.args[4] & RENAME_EXCHANGE) != 0) {
    moved.push_back({static_cast<int>(call.args[2]), call.args[3]});
  }
  return moved;
}

/// As a path of ours, through /proc.
std::string path_of(pid_t caller, const Operand& operand) {
  std::array<char, PATH_MAX + 1> text{};
  const iovec ours{text.data(), PATH_MAX};
  const iovec theirs{reinterpret_cast<void*>(operand.address), PATH_MAX};  // NOLINT(*-int-to-ptr)
  // It reads up to the first page that is not there.
  check(::process_vm_readv(caller, &ours, 1, &theirs, 1, 0), "read a path");
  const std::string process = "/proc/" + std::to_string(caller);
  if (text[0] == '/') return process + "/root" + text.data();
  const std::string start =
      operand.dir == AT_FDCWD ? "/cwd/" : "/fd/" + std::to_string(operand.dir) + "/";
  return process + start + text.data();
}

/// A rough check, which spares the copy before a rename that the kernel will plainly refuse.
bool may_change(pid_t caller, const Fd& dir) {
  const uid_t user = stat_at(AT_FDCWD, "/proc/" + std::to_string(caller)).value_or(Stat{}).st_uid;
  const Stat status = stat_of(dir.get());
  return user == 0 || user == status.st_uid || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
}

void prepare_rename(pid_t caller, const Operand& operand) {
  const auto [parent, name] = split_path(path_of(caller, operand));
  const auto status = stat_at(AT_FDCWD, parent + "/" + name);
  if (!status || !S_ISDIR(status->st_mode) || !is_plain_name(name)) return;
  const Fd dir = open_dir(AT_FDCWD, parent);
  if (may_change(caller, dir)) make_renamable(dir.get(), name);
}

}  // namespace

void tune_rename_listener(const Fd& listener) {
  // Since Linux 6.6 the caller and init can hand one CPU back and forth, which is much faster.
  constexpr unsigned long kSetFlags = SECCOMP_IOW(4, __u64);
  constexpr unsigned long kSyncWakeUp = 1;
  ::ioctl(listener.get(), kSetFlags, kSyncWakeUp);
}

void assist_rename(const Fd& listener) {
  seccomp_notif request{};
  // ENOENT, here and below: a signal took the caller away.
  if (!check_unless(ENOENT, ::ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_RECV, &request),
                    "hear of a rename")) {
    return;
  }
  seccomp_notif_resp response{
      .id = request.id, .val = 0, .error = 0, .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE};
  try {
    for (const Operand& operand : moved_by(request.data)) {
      prepare_rename(static_cast<pid_t>(request.pid), operand);
    }
  } catch (const Error& error) {
    // The kernel gives the right answer to anything else that went wrong.
    if (error.code() == ErrorCode::exhausted) {
      response.error = -ENOSPC;
      response.flags = 0;
    }
  }
  check_unless(ENOENT, ::ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_SEND, &response),
               "answer a rename");
}

}  // namespace sandfork::init
