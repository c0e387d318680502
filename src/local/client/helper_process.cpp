#include "local/client/helper_process.hpp"

#include <unistd.h>

#include "api/home.hpp"
#include "base/log.hpp"
#include "base/sys/subordinate_ids.hpp"
#include "base/text/strings.hpp"
#include "local/common/store/helper.hpp"
#include "local/common/store/protocol.hpp"

namespace sandfork::local_provider {
namespace {

/// A helper that may outlive this process gets none of its variables except PATH.
SpawnOptions with_only_path() {
  return {.env = {{"PATH=" + environment_variable("PATH").value_or("/usr/bin:/bin")}}};
}

}  // namespace

HelperProcess HelperProcess::start(const std::string& name, const store::Store& store,
                                   SpawnOptions options) {
  auto [ours, theirs] = make_socket_pair();
  const Fd log = open_log(store.home());
  options.fds = {
      {STDERR_FILENO, log.get()}, {store::kClientFd, theirs.get()}, {store::kStoreFd, store.fd()}};
  try {
    return {Child::spawn({helper_folder() + "/" + name}, options), Channel(std::move(ours))};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
    fail(ErrorCode::internal, std::string(error.what()) + "; build or install sandfork again");
  }
}

HelperProcess HelperProcess::start_keeper(const store::Store& store) {
  return start("sandfork-keeper", store, with_only_path());
}

HelperProcess HelperProcess::start_store_helper(const store::Store& store) {
  return start("sandfork-store", store, with_only_path());
}

HelperProcess HelperProcess::start_image_helper(const store::Store& store) {
  return start("sandfork-image", store, {});
}

void HelperProcess::receive_until(const WaitContext& wait_context, const OnProgress& on_progress,
                                  const std::function<bool(const Frame&)>& handle) {
  ScopeGuard give_up([&] {
    channel_.finish_sending();
    channel_.await_hangup(deadline_after(std::chrono::minutes(1)));
  });
  for (;;) {
    const Frame frame = channel_.receive(wait_context);
    if (!frame.is<store::ProgressReport>()) {
      if (handle(frame)) break;
    } else if (on_progress) {
      const auto report = frame.as<store::ProgressReport>();
      on_progress({report.is_notice ? Progress::Kind::notice : Progress::Kind::step,
                   printable(report.text)});
    }
  }
  give_up.dismiss();
}

void start_maintenance(const store::Store& store) {
  // A failure does not undo the caller's deletion, and the next maintenance empties the trash.
  best_effort([&] {
    HelperProcess helper = HelperProcess::start_store_helper(store);
    helper.channel().send(store::Maintain{});
    helper.channel().expect<Done>();
  });
}

store::Store open_store(const std::string& home) {
  return store::Store::open(home, [] { return isolation::callers_id_range(own_user_name()); });
}

}  // namespace sandfork::local_provider
