#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <sandfork/provider.hpp>

#include "base/channel.hpp"
#include "store/store.hpp"

namespace sandfork::local_provider {

/// The way to one sandbox's keeper. It holds no descriptor between calls, so a program can have
/// more sandboxes than it may open files.
class KeeperClient {
 public:
  KeeperClient(std::shared_ptr<const store::Store> store, std::string id)
      : store_(std::move(store)), id_(std::move(id)) {}

  const store::Store& store() const { return *store_; }
  const std::string& id() const { return id_; }

  SandboxStatus status() const;
  std::optional<int> pid() const;

  /// Sends a request that needs the sandbox to be running, and returns the channel of its answer.
  template <wire::Message M>
  Channel ask(const M& request) const {
    return explaining_hangup([&] {
      Channel keeper = connect();
      if (!keeper) throw Hangup();
      keeper.send(request);
      return keeper;
    });
  }

  /// For what a stopped sandbox can do too: starts a keeper if the sandbox has none.
  void manage(const std::function<void(Channel&)>& exchange) const;

  /// Runs `action`, and turns a `Hangup` into what became of the sandbox.
  template <std::invocable Action>
  std::invoke_result_t<Action> explaining_hangup(const Action& action) const {
    try {
      return action();
    } catch (const Hangup&) {
      explain_hangup();
    }
  }

 private:
  /// Fails if the sandbox is gone.
  Fd open_folder() const;
  Channel connect() const;
  Channel adopt() const;
  [[noreturn]] void explain_hangup() const;

  std::shared_ptr<const store::Store> store_;
  std::string id_;
};

}  // namespace sandfork::local_provider
