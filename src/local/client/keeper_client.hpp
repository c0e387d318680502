// Connects to the keeper of one sandbox, and starts a keeper when a stopped sandbox needs one.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "api/records/records.hpp"
#include "exec/client/job_process.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::local_provider {

/// Holds no descriptor between calls, so a program can have more sandboxes than open files.
class KeeperClient final : public exec::SandboxConnection {
 public:
  KeeperClient(std::shared_ptr<const store::Store> store, std::string id)
      : store_(std::move(store)), id_(std::move(id)) {}

  const store::Store& store() const { return *store_; }
  const std::string& id() const { return id_; }

  SandboxStatus status() const;
  std::optional<int> pid() const;
  /// Reads the record as it is now. If it is damaged, this logs that and returns nothing.
  std::optional<records::SandboxRecord> current_record() const;

  Channel connect() const override;
  /// Calls `exchange` with a channel to the keeper, starting one if needed. Retries after a
  /// hang-up.
  void with_keeper(const std::function<void(Channel&)>& exchange) const;

 private:
  /// Fails if the sandbox is gone.
  Fd open_folder() const;
  Channel adopt() const;
  Error explain_hangup() const override;

  std::shared_ptr<const store::Store> store_;
  std::string id_;
};

}  // namespace sandfork::local_provider
