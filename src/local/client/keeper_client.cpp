#include "local/client/keeper_client.hpp"

#include <thread>

#include "api/status_errors.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "local/client/helper_process.hpp"
#include "local/common/store/catalog.hpp"
#include "local/keeper/protocol.hpp"
#include "local/keeper/status.hpp"

namespace sandfork::local_provider {

using namespace std::chrono_literals;

Fd KeeperClient::open_folder() const {
  Fd folder = open_if_exists(store_->fd(), store::Sandboxes::path_of(id_), {.flags = O_PATH});
  if (!folder) throw destroyed_error(id_);
  return folder;
}

SandboxStatus KeeperClient::status() const { return keeper::status_of(open_folder().get()); }

std::optional<int> KeeperClient::pid() const { return keeper::keeper_pid(open_folder().get()); }

Channel KeeperClient::connect() const {
  return connect_at(open_folder().get(), keeper::kSocketName);
}

Channel KeeperClient::adopt() const {
  HelperProcess process = HelperProcess::start_keeper(*store_);
  process.channel().send(keeper::Adopt{id_});
  if (!process.channel().expect<keeper::Adopted>().success) return {};
  return std::move(process.channel());
}

void KeeperClient::manage(const std::function<void(Channel&)>& exchange) const {
  // Another keeper may be arriving or leaving, which takes it a moment.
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
  fail(ErrorCode::unavailable, "the keeper of the sandbox " + id_ + " does not answer");
}

Error KeeperClient::explain_hangup() const {
  // A file worker's hang-up can come before its keeper has finished destroying the sandbox. The
  // keeper answers in turn, so by the end of one more exchange it has.
  best_effort([&] {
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
