// A remote provider's state: the client of its service, and its tables in the state store.
// Destroying a sandbox or a snapshot, which changes both, is shared here with the reaper.
#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "remote/core/declaration.hpp"
#include "remote/core/service.hpp"
#include "remote/state/state_store.hpp"

namespace sandfork::remote {

class ProviderState {
 public:
  ProviderState(const Declaration& declaration, const Env& variables, std::string home);

  const Declaration& declaration() const { return *declaration_; }
  const Variables& variables() const { return variables_; }
  const std::string& home() const { return home_; }
  std::string state_folder() const;
  /// Returns an id that differs from that of any other state folder, also on another machine.
  std::string owner() const;

  /// The service and the tables are made at first use, so a call with bad arguments creates
  /// nothing.
  Service& service();
  const EntryTable<SandboxEntry>& sandboxes();
  const EntryTable<SnapshotEntry>& snapshots();

  /// Has a reaper end this sandbox when it is due, whatever becomes of this process.
  void watch(const std::string& id);

  /// Destroys a sandbox. If that fails, it throws, and a reaper or `gc` tries again.
  void destroy(const std::string& id);
  /// Tries once, under the entry's lock. Returns false if the service may still be creating it.
  bool try_to_destroy(SandboxEntry entry);
  /// Whether the sandbox is being destroyed, its `ttl` has passed, or its owner has ended.
  static bool is_due(const SandboxEntry& entry);
  /// Ends the forwarders that listen for the sandbox on this machine.
  static void close_ports(SandboxEntry& entry);
  static void close_port(SandboxEntry& entry, std::uint16_t port);

  /// Hides a snapshot at once, and drops it if it is unused. Returns false if there is none.
  bool delete_snapshot(const std::string& id_or_name);
  /// Has the service delete a hidden snapshot that no sandbox needs. Returns whether it did.
  bool drop_snapshot(const std::string& id);

  Error lost_error(const std::string& id) const;

 private:
  const Declaration* declaration_;
  Variables variables_;
  std::string home_;

  std::mutex mutex_;
  std::unique_ptr<Service> service_;
  std::optional<EntryTable<SandboxEntry>> sandboxes_;
  std::optional<EntryTable<SnapshotEntry>> snapshots_;
  Channel reaper_;
  /// The process that the reaper was started for.
  pid_t reaper_owner_ = 0;
};

}  // namespace sandfork::remote
