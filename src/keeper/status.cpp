#include "keeper/status.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "base/channel.hpp"
#include "base/errors.hpp"
#include "base/files.hpp"

namespace sandfork::keeper {
namespace {
constexpr const char* kStoppedMark = "stopped";
}  // namespace

void mark_stopped(int folder) {
  check_unless(EEXIST, ::mknodat(folder, kStoppedMark, S_IFREG | 0600, 0), "write to the store");
}

void mark_running(int folder) {
  check_unless(ENOENT, ::unlinkat(folder, kStoppedMark, 0), "write to the store");
}

bool is_running(int folder) {
  return connect_at(folder, kSocketName) && !stat_at(folder, kStoppedMark);
}

std::optional<int> keeper_pid(int folder) {
  const Channel keeper = connect_at(folder, kSocketName);
  if (!keeper) return std::nullopt;
  ucred peer{};
  socklen_t size = sizeof peer;
  check(::getsockopt(keeper.fd(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify the keeper");
  return peer.pid;
}

Error stopped_error(const std::string& id) {
  return {ErrorCode::conflict, "the sandbox " + id + " is stopped; start it to use it again"};
}

Error destroyed_error(const std::string& id) {
  return {ErrorCode::not_found, "the sandbox " + id + " has been destroyed"};
}

}  // namespace sandfork::keeper
