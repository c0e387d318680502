#include "local/keeper/status.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <array>

#include "base/errors.hpp"
#include "base/ipc/channel.hpp"
#include "base/sys/files.hpp"

namespace sandfork::keeper {
namespace {

constexpr std::array kMarked{SandboxStatus::stopped, SandboxStatus::paused};

std::string mark_of(SandboxStatus status) { return std::string(to_string(status)); }

}  // namespace

void mark_status(int folder, SandboxStatus status) {
  if (status != SandboxStatus::running) {
    check_unless(EEXIST, ::mknodat(folder, mark_of(status).c_str(), S_IFREG | 0600, 0),
                 "write to the store");
  }
  for (const SandboxStatus other : kMarked) {
    if (other != status)
      check_unless(ENOENT, ::unlinkat(folder, mark_of(other).c_str(), 0), "write to the store");
  }
}

SandboxStatus status_of(int folder) {
  if (!connect_at(folder, kSocketName)) return SandboxStatus::stopped;
  for (const SandboxStatus status : kMarked) {
    if (stat_at(folder, mark_of(status))) return status;
  }
  return SandboxStatus::running;
}

std::optional<int> keeper_pid(int folder) {
  const Channel keeper = connect_at(folder, kSocketName);
  if (!keeper) return std::nullopt;
  ucred peer{};
  socklen_t size = sizeof peer;
  check(::getsockopt(keeper.fd(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify the keeper");
  return peer.pid;
}

}  // namespace sandfork::keeper
