#pragma once

#include "exec/client/worker_files.hpp"
#include "local/client/keeper_client.hpp"

namespace sandfork::local_provider {

class LocalFiles final : public exec::WorkerFiles {
 public:
  explicit LocalFiles(const KeeperClient& keeper) : keeper_(&keeper) {}

 private:
  void with_worker(const std::function<void(Channel&)>& use) const override;

  const KeeperClient* keeper_;
};

}  // namespace sandfork::local_provider
