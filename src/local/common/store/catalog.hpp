// Finds, publishes and removes the images, sandboxes or snapshots of a store, by id or by name.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "api/records/records.hpp"
#include "local/common/store/item.hpp"

namespace sandfork::store {

enum class IfNameTaken { refuse, replace };

template <class Record>
class Catalog {
 public:
  explicit Catalog(const Store& store) : store_(&store) {}

  static std::string new_id();
  /// Returns the path of the item's folder, relative to the store.
  static std::string path_of(const std::string& id);
  [[noreturn]] void fail_not_found(const std::string& id_or_name) const;

  /// Returns the item's id. This works even if its record is damaged.
  std::optional<std::string> resolve(const std::string& id_or_name) const;
  std::optional<Record> find(const std::string& id_or_name) const;
  Record get(const std::string& id_or_name) const;
  std::vector<std::string> ids() const;

  struct Listed {
    /// If the record cannot be read, it holds only the id, and `damage` says why.
    Record record;
    std::string damage;
  };
  std::vector<Listed> list() const;

  /// Fails early if the name is taken. `publish` checks again under a lock.
  void require_free_name(const std::string& name) const;
  void publish(Draft& draft, const Record& record, IfNameTaken policy = IfNameTaken::refuse) const;
  /// Replaces the record in one step. Only the process that has locked the item may call this. With
  /// `durably`, it waits until the record is on disk.
  void rewrite(const Record& record, bool durably = true) const;
  /// Moves the item to the trash, if it still exists.
  void remove(const std::string& id) const;
  /// Removes the names that lead nowhere.
  void sweep_names() const;

 private:
  const Store* store_;
};

using Images = Catalog<records::ImageRecord>;
using Sandboxes = Catalog<records::SandboxRecord>;
using Snapshots = Catalog<records::SnapshotRecord>;

}  // namespace sandfork::store
