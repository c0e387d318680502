#include "local/common/store/integrity.hpp"

#include <set>

#include "base/sys/files.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/durability.hpp"
#include "local/common/store/layers.hpp"
#include "local/common/store/shared_snapshots.hpp"

namespace sandfork::store {
namespace {

class StoreChecker {
 public:
  StoreChecker(const Store& store, WaitContext wait_context)
      : store_(&store), wait_context_(std::move(wait_context)) {}

  template <class Record>
  void check_kind(
      const std::function<std::string(const Store&, const std::string&)>& interruption) {
    for (const auto& [record, unreadable] : Catalog<Record>(*store_).list()) {
      wait_context_.require();
      const std::string path = Catalog<Record>::path_of(record.id);
      std::string problem = interruption ? interruption(*store_, record.id) : "";
      if (!unreadable.empty()) problem = unreadable;
      // Other processes may be changing the store, so a problem counts only if it is seen twice.
      if (const std::string broken = check_links(path);
          !broken.empty() && check_links(path) == broken) {
        problem = broken;
      }
      if (!problem.empty() && stat_at(store_->fd(), path))
        findings_.push_back({record.id, problem});
    }
  }

  std::vector<Finding> take_findings() { return std::move(findings_); }

 private:
  std::string check_links(const std::string& item) {
    if (needs_fetching(*store_, item)) return "";
    if (!linked_layer(*store_, item)) return "it has lost the link to its files";
    const std::string problem = check_stack(item, kBase);
    return problem.empty() ? check_stack(item, kOrigin) : problem;
  }

  std::string check_stack(const std::string& item, const char* link) {
    std::set<std::string> seen;
    std::string holder = split_path(item).leaf;
    for (auto layer = linked_layer(*store_, item, link); layer;
         layer = linked_layer(*store_, layer_path(*layer))) {
      if (!stat_at(store_->fd(), tree_path(*layer))) return "its layer " + *layer + " is missing";
      if (!stat_at(store_->fd(), layer_path(*layer) + "/holders/" + holder)) {
        return "its layer " + *layer + " does not list " + holder + " among its holders";
      }
      if (checked_layers_.contains(*layer)) break;
      if (!seen.insert(*layer).second) return "its layer " + *layer + " is its own base";
      holder = *layer;
    }
    checked_layers_.merge(seen);
    return "";
  }

  const Store* store_;
  WaitContext wait_context_;
  std::set<std::string> checked_layers_;
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> check_store(const Store& store, const WaitContext& wait_context) {
  StoreChecker checker(store, wait_context);
  checker.check_kind<records::ImageRecord>({});
  checker.check_kind<records::SnapshotRecord>(snapshot_damage);
  checker.check_kind<records::SandboxRecord>(sandbox_damage);
  return checker.take_findings();
}

}  // namespace sandfork::store
