// The images, sandboxes or snapshots of a store, by id and by name.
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
  /// From the store.
  static std::string path_of(const std::string& id);
  [[noreturn]] void fail_not_found(const std::string& id_or_name) const;

  /// Returns the id. Works even if the record is damaged.
  std::optional<std::string> resolve(const std::string& id_or_name) const;
  std::optional<Record> find(const std::string& id_or_name) const;
  Record get(const std::string& id_or_name) const;
  std::vector<std::string> ids() const;

  struct Listed {
    /// Only the id, if the record cannot be read.
    Record record;
    std::string damage;
  };
  std::vector<Listed> list() const;

  /// For failing early; `publish` has the last word.
  void require_free_name(const std::string& name) const;
  void publish(Draft& draft, const Record& record, IfNameTaken policy = IfNameTaken::refuse) const;
  /// In one step. For the process that holds the item. `durably`: it is on disk on return.
  void rewrite(const Record& record, bool durably = true) const;
  /// Moves it to the trash, if it is still there.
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
