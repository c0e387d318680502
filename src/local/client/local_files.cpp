#include "local/client/local_files.hpp"

#include "base/errors.hpp"
#include "local/keeper/protocol.hpp"

namespace sandfork::local_provider {

void LocalFiles::with_worker(const std::function<void(Channel&)>& use) const {
  Channel transfer = keeper_->ask(keeper::OpenFiles{});
  keeper_->explaining_hangup([&] {
    transfer.expect<Done>();
    // After a failure, the worker notices our hang-up and removes what it had begun.
    ScopeGuard await_worker(
        [&] { transfer.await_hangup(deadline_after(std::chrono::seconds(5))); });
    Channel worker(transfer.take_fd());
    use(worker);
    await_worker.dismiss();
  });
}

}  // namespace sandfork::local_provider
