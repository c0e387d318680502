// What this machine has made at Docker or at a hosted service. Services differ in what they will
// remember, so names, labels and settings are kept here.
#pragma once

#include <functional>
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

/// It is written before the service is asked, so that nothing is made without a trace.
struct SandboxEntry {
  enum class Stage { creating, running, stopped, doomed };

  records::SandboxRecord record{};
  /// The service's id. Empty until it is known.
  std::string native{};
  Stage stage = Stage::creating;
  std::vector<PortEntry> ports{};
  /// A digest of the key that it was made with.
  std::string account{};
};

struct SnapshotEntry {
  records::SnapshotRecord record{};
  std::string native{};
  /// The service keeps it until the sandboxes that were created from it are gone.
  bool is_deleted = false;
};

/// The entries of one kind. Each is a folder, and each name a symlink to one.
template <class Entry>
class Table {
 public:
  explicit Table(const std::string& ledger, bool is_durable = false);

  /// Fails if its name is taken. Returns its lock.
  Lock add(const Entry& entry) const;
  std::optional<Entry> find(const std::string& id_or_name) const;
  std::vector<std::string> ids() const;
  /// Leaves out those that cannot be read.
  std::vector<Entry> all() const;

  /// Held to change an entry. Nothing if it is gone.
  std::optional<Lock> lock(const std::string& id) const;
  /// These two need that lock.
  void write(const Entry& entry) const;
  void remove(const Entry& entry) const;
  /// Makes an entry survive a power cut.
  void flush() const;

 private:
  Fd entries_;
  Fd names_;
  bool is_durable_;
};

/// There is one for each address of each service.
std::string ledger_path(const std::string& home, const std::string& provider,
                        const std::string& address);

/// The providers that have an entry under `home`.
std::set<std::string> providers_in_use(const std::string& home);
/// The provider that has a sandbox or a snapshot of this name, if one has.
std::optional<std::string> provider_with_name(const std::string& home, const std::string& name);

/// `PROVIDER-KIND-` and 16 hexadecimal digits.
std::string new_id(const std::string& provider, const std::string& kind);
/// Nothing for a name, or for an id of `local`.
std::optional<std::string> provider_in_id(const std::string& id);

}  // namespace sandfork::remote
