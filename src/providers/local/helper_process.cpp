#include "providers/local/helper_process.hpp"

#include "base/errors.hpp"
#include "keeper/protocol.hpp"
#include "providers/local/host.hpp"
#include "store/helper.hpp"

namespace sandfork::local_provider {

HelperProcess HelperProcess::start(const std::string& name, const store::Store& store,
                                   SpawnOptions options) {
  auto [ours, theirs] = make_socket_pair();
  options.fds = {{store::kClientFd, theirs.get()}, {store::kStoreFd, store.fd()}};
  try {
    return {Child::spawn({helper_folder() + "/" + name}, options), Channel(std::move(ours))};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
    fail(ErrorCode::internal, std::string(error.what()) + "; build or install sandfork again");
  }
}

HelperProcess HelperProcess::start_keeper(const store::Store& store) {
  // It outlives us, so it gets none of our variables but the one that finds newuidmap.
  const std::string path = environment_variable("PATH").value_or("");
  return start("sandfork-keeper", store, {.env = {{"PATH=" + path}}});
}

HelperProcess HelperProcess::start_image_helper(const store::Store& store) {
  return start("sandfork-image", store, {});
}

void HelperProcess::receive_until(const Patience& patience,
                                  const std::function<bool(const Frame&)>& handle) {
  ScopeGuard give_up([&] {
    channel_.finish_sending();
    channel_.await_hangup(deadline_after(std::chrono::minutes(1)));
  });
  while (!handle(channel_.receive(patience))) {
  }
  give_up.dismiss();
}

void start_tidying(const store::Store& store) {
  // The deletion is done either way; what stays in the trash goes with the next one.
  best_effort([&] {
    HelperProcess keeper = HelperProcess::start_keeper(store);
    keeper.channel().send(keeper::Tidy{});
    keeper.channel().expect<Done>();
  });
}

}  // namespace sandfork::local_provider
