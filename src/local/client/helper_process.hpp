// Opens the store, and starts the helper programs that work on it: keepers, the image helper and
// the store helper.
#pragma once

#include <string>

#include "base/errors.hpp"
#include "base/ipc/channel.hpp"
#include "base/sys/process.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::local_provider {

/// A helper program that has been started on a store.
class HelperProcess {
 public:
  static HelperProcess start_keeper(const store::Store& store);
  static HelperProcess start_image_helper(const store::Store& store);
  static HelperProcess start_store_helper(const store::Store& store);

  Channel& channel() { return channel_; }
  /// Waits for the first of the helper's two processes, so that it leaves no zombie.
  void reap() {
    succeeds([this] { child_.wait(); });
  }

  /// Passes each message to `handle` until that returns true; progress reports go to `on_progress`.
  /// After a timeout, a cancellation or an error, it lets the helper undo its work before throwing.
  void receive_until(const WaitContext& wait_context, const OnProgress& on_progress,
                     const std::function<bool(const Frame&)>& handle);
  /// Calls `receive_until` for an answer that is one message.
  template <wire::Message M>
  M await(const WaitContext& wait_context, const OnProgress& on_progress) {
    M answer;
    receive_until(wait_context, on_progress, [&](const Frame& frame) {
      answer = frame.as<M>();
      return true;
    });
    return answer;
  }

 private:
  HelperProcess(Child child, Channel channel)
      : child_(std::move(child)), channel_(std::move(channel)) {}
  static HelperProcess start(const std::string& name, const store::Store& store,
                             SpawnOptions options);

  /// This process exits once its own child is in the outer namespace, and that child answers.
  Child child_;
  Channel channel_;
};

/// Starts background maintenance, which empties the store's trash.
void start_maintenance(const store::Store& store);

template <wire::Message Answer, wire::Message M>
Answer ask_image_helper(const store::Store& store, const M& request,
                        const WaitContext& wait_context, const OnProgress& on_progress,
                        std::initializer_list<int> fds = {}) {
  // The helper leaves its downloads, and any image that it replaced, in the trash.
  const ScopeGuard clean_up([&] { start_maintenance(store); });
  HelperProcess helper = HelperProcess::start_image_helper(store);
  helper.channel().send(request, fds);
  return helper.await<Answer>(wait_context, on_progress);
}

/// Opens the store, and creates it if there is none.
store::Store open_store(const std::string& home);

}  // namespace sandfork::local_provider
