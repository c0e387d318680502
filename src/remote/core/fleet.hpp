#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "remote/core/declaration.hpp"
#include "remote/core/service.hpp"
#include "remote/state/state_store.hpp"

namespace sandfork::remote {

/// A service, our ledger of it, and the ways in which things leave both.
class Fleet {
 public:
  Fleet(const Declaration& declaration, const Env& variables, std::string home);

  const Declaration& declaration() const { return *declaration_; }
  const Variables& variables() const { return variables_; }
  const std::string& home() const { return home_; }
  std::string ledger() const;
  /// Differs from that of any other ledger, also on another machine.
  std::string owner() const;

  /// These three are made at their first use, so a call with bad arguments creates nothing.
  Service& service();
  const Table<SandboxEntry>& sandboxes();
  const Table<SnapshotEntry>& snapshots();

  /// Has a warden see to it that this sandbox ends when it should, whatever becomes of us.
  void watch(const std::string& id);

  /// If it cannot be done now, it throws, and a warden or `gc` tries again.
  void destroy(const std::string& id);
  /// One try, by a caller that has its lock. Returns false if the service may still be creating it.
  bool try_to_destroy(SandboxEntry entry);
  /// Whether it is doomed, its `ttl` has passed, or its owner has ended.
  static bool is_due(const SandboxEntry& entry);
  /// Ends the processes that listen for it on this machine.
  static void close_ports(SandboxEntry& entry);
  static void close_port(SandboxEntry& entry, std::uint16_t port);

  /// It is hidden at once. Returns false if there is none.
  bool delete_snapshot(const std::string& id_or_name);
  /// Has the service delete it, if it is hidden and no sandbox needs it. Returns whether it did.
  bool drop_snapshot(const std::string& id);

  Error lost_error(const std::string& id) const;

 private:
  const Declaration* declaration_;
  Variables variables_;
  std::string home_;

  std::mutex mutex_;
  std::unique_ptr<Service> service_;
  std::optional<Table<SandboxEntry>> sandboxes_;
  std::optional<Table<SnapshotEntry>> snapshots_;
  Channel warden_;
  /// The process that the warden was started for.
  pid_t warden_owner_ = 0;
};

}  // namespace sandfork::remote
