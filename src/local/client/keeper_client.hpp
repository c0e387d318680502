#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <sandfork/provider.hpp>

#include "exec/client/connection.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::local_provider {

/// The way to one sandbox's keeper. It holds no descriptor between calls, so a program can have
/// more sandboxes than it may open files.
class KeeperClient final : public exec::Connection {
 public:
  KeeperClient(std::shared_ptr<const store::Store> store, std::string id)
      : store_(std::move(store)), id_(std::move(id)) {}

  const store::Store& store() const { return *store_; }
  const std::string& id() const { return id_; }

  SandboxStatus status() const;
  std::optional<int> pid() const;

  Channel connect() const override;
  /// For what a stopped sandbox can do too: starts a keeper if the sandbox has none.
  void manage(const std::function<void(Channel&)>& exchange) const;

 private:
  /// Fails if the sandbox is gone.
  Fd open_folder() const;
  Channel adopt() const;
  Error explain_hangup() const override;

  std::shared_ptr<const store::Store> store_;
  std::string id_;
};

}  // namespace sandfork::local_provider
