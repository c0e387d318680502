#include "local/common/store/shared_snapshots.hpp"

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/json/json.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/sys/remove_tree.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/layers.hpp"

namespace sandfork::store {
namespace {

constexpr const char* kSharedSnapshotFile = "shipment.json";
constexpr const char* kPushedLayersFile = "shipped.json";

[[noreturn]] void refuse_shared_snapshot() {
  fail_input("that is not the description of a shared snapshot; share the snapshot again");
}

Json layers_to_json(const PushedLayers& layers) {
  return array_of(layers, [](const PushedLayer& layer) {
    return Json::object(
        {{"diff_id", layer.diff_id}, {"digest", layer.digest}, {"size", layer.size}});
  });
}

/// Returns no layers if any of them is malformed.
PushedLayers layers_from_json(const Json& json) {
  PushedLayers layers;
  for (const Json& each : json.items()) {
    if (!each["diff_id"].is_text() || !each["digest"].is_text() || !each["size"].is_number())
      return {};
    layers.push_back({each["diff_id"].text(), each["digest"].text(), each["size"].count()});
  }
  return layers;
}

/// Adds a link by way of `next`, so that no crash leaves it without its holder file. Returns false
/// if the layer has been deleted.
bool link_safely(const Store& store, const std::string& item, const char* link,
                 const std::string& layer) {
  drop_link(store, item, kNext);
  const bool is_held = add_link(store, item, kNext, layer);
  is_held ? promote_next(store, item, link) : drop_link(store, item, kNext);
  return is_held;
}

/// Only an adopted snapshot's id can enter a store twice. Layers know their holders by id, so the
/// earlier copy must go first, or emptying the trash would release the later copy's layers.
void delete_earlier_copy(const Store& store, const std::string& id) {
  discard(store, "drafts/" + id);
  const std::string path = "trash/" + id;
  if (!stat_at(store.fd(), path)) return;
  const Lock no_maintenance = Lock::acquire(store.fd(), "trash");
  for (const char* link : kLinks) drop_link(store, path, link);
  if (stat_at(store.fd(), path)) remove_tree(no_maintenance.fd(), id);
}

}  // namespace

std::vector<std::string> diff_ids_of(const PushedLayers& layers) {
  std::vector<std::string> diff_ids;
  diff_ids.reserve(layers.size());
  for (const PushedLayer& layer : layers) diff_ids.push_back(layer.diff_id);
  return diff_ids;
}

SharedSnapshot SharedSnapshot::parse(const std::string& text) {
  const Json json = Json::parse(text);
  if (json["format"].number() > records::kFormat)
    fail(ErrorCode::unsupported, "the snapshot was shared by a newer sandfork; upgrade this one");
  if (!json["format"].is_number() || !json["snapshot"].is_object() ||
      !json["reference"].is_text() || !json["origin"].is_number() || json["origin"].number() < 0)
    refuse_shared_snapshot();
  SharedSnapshot shared{
      records::from_text<records::SnapshotRecord>(json["snapshot"].dump(), "a shared snapshot"),
      json["reference"].text(), layers_from_json(json["layers"]), json["origin"].count()};
  const std::string& id = shared.snapshot.id;
  if (!is_id(id) || !id.starts_with(std::string(records::SnapshotRecord::kKind.id_prefix) + "-") ||
      shared.layers.empty() || shared.origin > shared.layers.size())
    refuse_shared_snapshot();
  return shared;
}

std::string SharedSnapshot::text() const {
  return Json::object(
             {{"format", records::kFormat},
              {"snapshot", Json::parse(records::to_text(snapshot), Json::kAnyNumberOfValues)},
              {"reference", reference},
              {"layers", layers_to_json(layers)},
              {"origin", origin}})
      .dump();
}

PushedLayers read_pushed_layers(int dir, const std::string& layer_folder) {
  // A file that a power cut has torn reads as no layers, which only costs packing the layer again.
  const auto text = read_file(dir, layer_folder + "/" + kPushedLayersFile);
  return text ? layers_from_json(Json::parse(*text)["layers"]) : PushedLayers();
}

void write_pushed_layers(int dir, const std::string& layer_folder, const PushedLayers& layers) {
  const Fd folder = open_if_exists(dir, layer_folder);
  if (folder && read_pushed_layers(folder.get(), ".") != layers)
    replace_file(
        folder.get(), kPushedLayersFile,
        Json::object({{"format", records::kFormat}, {"layers", layers_to_json(layers)}}).dump());
}

void adopt_snapshot(const Store& store, const SharedSnapshot& shared) {
  const Snapshots snapshots(store);
  const std::string& id = shared.snapshot.id;
  const Lock lock = Lock::acquire(store.fd(), records::SnapshotRecord::kKind.folder);
  if (snapshots.resolve(id)) return;
  snapshots.require_free_name(shared.snapshot.name);
  delete_earlier_copy(store, id);
  Draft draft(store, id);
  create_file(draft.fd(), kSharedSnapshotFile, shared.text());
  snapshots.publish(draft, shared.snapshot);
}

bool needs_fetching(const Store& store, const std::string& item) {
  return !linked_layer(store, item) && stat_at(store.fd(), item + "/" + kSharedSnapshotFile);
}

SharedSnapshot read_shared_snapshot(const Store& store, const std::string& id) {
  const auto text = read_file(store.fd(), Snapshots::path_of(id) + "/" + kSharedSnapshotFile);
  if (!text) Snapshots(store).fail_not_found(id);
  return SharedSnapshot::parse(*text);
}

void attach_files(const Store& store, const std::string& id, const std::string& layer,
                  const std::string& origin) {
  const std::string item = Snapshots::path_of(id);
  const Lock lock = Lock::acquire(store.fd(), item);
  if (!needs_fetching(store, item)) return;
  if (!origin.empty()) link_safely(store, item, kOrigin, origin);
  if (!link_safely(store, item, kBase, layer)) fail_missing_layer(layer);
}

}  // namespace sandfork::store
