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

  /// Receives, and if the caller's patience ends first, lets the helper undo its work before
  /// throwing. Also does so if `handle` throws. `handle` returns true when it has had enough.
  /// Reports go to `on_progress` instead.
  void receive_until(const WaitContext& wait_context, const OnProgress& on_progress,
                     const std::function<bool(const Frame&)>& handle);
  /// The same for an answer that is one message.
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

  /// Exits once it has put its child in the outer namespace; that child is the one that answers.
  Child child_;
  Channel channel_;
};

/// Has the trash emptied in the background.
void start_tidying(const store::Store& store);

template <wire::Message Answer, wire::Message M>
Answer ask_image_helper(const store::Store& store, const M& request,
                        const WaitContext& wait_context, const OnProgress& on_progress,
                        std::initializer_list<int> fds = {}) {
  // For its downloads, and for an image that it has replaced.
  const ScopeGuard tidy([&] { start_tidying(store); });
  HelperProcess helper = HelperProcess::start_image_helper(store);
  helper.channel().send(request, fds);
  return helper.await<Answer>(wait_context, on_progress);
}

}  // namespace sandfork::local_provider
