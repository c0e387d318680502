// The state store records the sandboxes and snapshots that this machine has made at Docker or at a
// hosted service. It keeps their names, labels and settings, which not every service can.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "api/records/records.hpp"
#include "base/sys/lock.hpp"

namespace sandfork::remote {

struct PortEntry {
  std::uint16_t port = 0;
  std::string url{};
  /// The process that listens on this machine, if one does.
  std::optional<ProcessIdentity> forwarder{};
};

/// The entry is written before the service is asked, so that nothing is made without a trace.
struct SandboxEntry {
  enum class Stage { creating, running, stopped, destroying };

  records::SandboxRecord record{};
  /// The service's id for the sandbox, which is empty until it is known.
  std::string remote_id{};
  Stage stage = Stage::creating;
  std::vector<PortEntry> ports{};
  /// A digest of the key that the sandbox was made with.
  std::string account{};
};

struct SnapshotEntry {
  records::SnapshotRecord record{};
  std::string remote_id{};
  /// A deleted snapshot stays at the service until the sandboxes made from it are gone.
  bool is_deleted = false;
};

/// The entries of one kind. Each is a folder, and each name a symlink to one.
template <class Entry>
class EntryTable {
 public:
  explicit EntryTable(const std::string& state_folder, bool is_durable = false);

  /// Adds an entry and returns its lock. Fails if its name is taken.
  Lock add(const Entry& entry) const;
  std::optional<Entry> find(const std::string& id_or_name) const;
  std::vector<std::string> ids() const;
  /// Returns all entries except damaged ones.
  std::vector<Entry> all() const;

  /// Takes the lock that is needed to change an entry. Returns nothing if the entry is gone.
  std::optional<Lock> lock(const std::string& id) const;
  /// `write` and `remove` need the entry's lock.
  void write(const Entry& entry) const;
  void remove(const Entry& entry) const;
  /// Makes the entries survive a power cut.
  void flush() const;

 private:
  Fd entries_;
  Fd names_;
  bool is_durable_;
};

/// Returns the folder of the tables. There is one for each address of each service.
std::string state_folder_path(const std::string& home, const std::string& provider,
                              const std::string& address);

/// Returns the providers that have an entry under `home`.
std::set<std::string> providers_in_use(const std::string& home);
/// Returns the provider that has a sandbox or a snapshot of this name, if one has.
std::optional<std::string> provider_with_name(const std::string& home, const std::string& name);

/// Returns `PROVIDER-KIND-` followed by 16 hexadecimal digits.
std::string new_id(const std::string& provider, const std::string& kind);
/// Returns the provider that an id starts with, or nothing for a name or an id of `local`.
std::optional<std::string> provider_in_id(const std::string& id);

}  // namespace sandfork::remote
