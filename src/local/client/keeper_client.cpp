#include "local/client/keeper_client.hpp"

#include <sys/socket.h>

#include <thread>

#include "api/status_errors.hpp"
#include "base/errors.hpp"
#include "base/log.hpp"
#include "base/sys/files.hpp"
#include "local/client/helper_process.hpp"
#include "local/common/store/catalog.hpp"
#include "local/keeper/protocol.hpp"

namespace sandfork::local_provider {

using namespace std::chrono_literals;

Fd KeeperClient::open_folder() const {
  Fd folder = open_if_exists(store_->fd(), store::Sandboxes::path_of(id_), {.flags = O_PATH});
  if (!folder) throw destroyed_error(id_);
  return folder;
}

SandboxStatus KeeperClient::status() const {
  const Fd folder = open_folder();
  if (!connect_at(folder.get(), keeper::kSocketName)) return SandboxStatus::stopped;
  for (const SandboxStatus marked : keeper::kMarkedStatuses) {
    if (stat_at(folder.get(), std::string(to_string(marked)))) return marked;
  }
  return SandboxStatus::running;
}

std::optional<int> KeeperClient::pid() const {
  const Channel keeper = connect();
  if (!keeper) return std::nullopt;
  ucred peer{};
  socklen_t size = sizeof peer;
  check(::getsockopt(keeper.fd(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "identify the keeper");
  return peer.pid;
}

std::optional<records::SandboxRecord> KeeperClient::current_record() const {
  try {
    return store::Sandboxes(*store_).get(id_);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) write_log(id_ + ": " + error.what());
    return std::nullopt;
  }
}

Channel KeeperClient::connect() const {
  return connect_at(open_folder().get(), keeper::kSocketName);
}

Channel KeeperClient::adopt() const {
  HelperProcess process = HelperProcess::start_keeper(*store_);
  process.channel().send(keeper::Adopt{id_});
  if (!process.channel().expect<keeper::Adopted>().success) return {};
  return std::move(process.channel());
}

void KeeperClient::with_keeper(const std::function<void(Channel&)>& exchange) const {
  // Another keeper may be starting or exiting, which takes a moment.
  const Deadline deadline = deadline_after(10s);
  do {
    try {
      Channel keeper = connect();
      if (!keeper) keeper = adopt();
      if (keeper) {
        exchange(keeper);
        return;
      }
    } catch (const Hangup&) {
      if (has_passed(deadline)) throw;
    }
    std::this_thread::sleep_for(2ms);
  } while (!has_passed(deadline));
  fail(ErrorCode::unavailable, "the keeper of the sandbox " + id_ +
                                   " does not answer; see the log that `sandfork doctor` names");
}

Error KeeperClient::explain_hangup() const {
  // A file worker can hang up before its keeper has finished destroying the sandbox. The keeper
  // serves one request at a time, so it has finished by the end of one more exchange.
  succeeds([&] {
    Channel keeper = connect();
    if (!keeper) return;
    keeper.finish_sending();
    keeper.await_hangup(deadline_after(5s));
  });
  if (status() == SandboxStatus::stopped) return stopped_error(id_);
  return {ErrorCode::unavailable,
          "the process that served this call in the sandbox was killed, or the sandbox was rolled "
          "back"};
}

}  // namespace sandfork::local_provider
