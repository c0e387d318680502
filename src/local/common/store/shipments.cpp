#include "local/common/store/shipments.hpp"

#include <nlohmann/json.hpp>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/sys/remove_tree.hpp"
#include "base/sys/replacement.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/layers.hpp"

namespace sandfork::store {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ShippedLayer, diff_id, digest, size)

namespace {

using Json = nlohmann::json;

constexpr const char* kShipmentFile = "shipment.json";
constexpr const char* kShippedFile = "shipped.json";

[[noreturn]] void refuse() { fail(ErrorCode::invalid_input, "that is not a snapshot's shipment"); }

Json parse_shallow(const std::string& text) {
  if (!records::is_record_sized(text)) refuse();
  return Json::parse(text);
}

/// Through `next`, so that no crash leaves a link that its layer does not know of.
bool link_safely(const Store& store, const std::string& item, const char* link,
                 const std::string& layer) {
  drop_link(store, item, kNext);
  const bool is_held = add_link(store, item, kNext, layer);
  is_held ? promote_next(store, item, link) : drop_link(store, item, kNext);
  return is_held;
}

/// No other id comes into a store twice. Layers know their holders by id, so emptying the trash of
/// the earlier one would take the files of the later.
void clear_namesakes(const Store& store, const std::string& id) {
  discard(store, "drafts/" + id);
  const std::string path = "trash/" + id;
  if (!stat_at(store.fd(), path)) return;
  const Lock no_janitor = Lock::acquire(store.fd(), "trash");
  for (const char* link : kLinks) drop_link(store, path, link);
  if (stat_at(store.fd(), path)) remove_tree(no_janitor.fd(), id);
}

}  // namespace

std::vector<std::string> diff_ids_of(const ShippedLayers& layers) {
  std::vector<std::string> diff_ids;
  diff_ids.reserve(layers.size());
  for (const ShippedLayer& layer : layers) diff_ids.push_back(layer.diff_id);
  return diff_ids;
}

Shipment Shipment::parse(const std::string& text) {
  try {
    const Json json = parse_shallow(text);
    if (json.at("format").get<int>() > records::kFormat)
      fail(ErrorCode::unsupported,
           "the snapshot was shipped by a newer sandfork; upgrade this one");
    Shipment shipment{records::from_text<records::SnapshotRecord>(json.at("snapshot").dump(),
                                                                  "a shipped snapshot"),
                      json.at("reference"), json.at("layers"), json.at("origin")};
    const std::string& id = shipment.snapshot.id;
    if (!is_id(id) ||
        !id.starts_with(std::string(records::SnapshotRecord::kKind.id_prefix) + "-") ||
        shipment.layers.empty() || shipment.origin > shipment.layers.size())
      refuse();
    return shipment;
  } catch (const Json::exception&) {
    refuse();
  }
}

std::string Shipment::text() const {
  return Json{{"format", records::kFormat},
              {"snapshot", Json::parse(records::to_text(snapshot))},
              {"reference", reference},
              {"layers", layers},
              {"origin", origin}}
      .dump();
}

ShippedLayers read_shipped(int dir, const std::string& layer_folder) {
  const auto text = read_file(dir, layer_folder + "/" + kShippedFile);
  try {
    return text ? Json::parse(*text).at("layers").get<ShippedLayers>() : ShippedLayers();
  } catch (const Json::exception&) {
    return {};  // A power cut has torn it, which costs only the time to pack the layer again.
  }
}

void write_shipped(int dir, const std::string& layer_folder, const ShippedLayers& layers) {
  const Fd folder = open_if_exists(dir, layer_folder);
  if (folder && read_shipped(folder.get(), ".") != layers)
    replace_file(folder.get(), kShippedFile,
                 Json{{"format", records::kFormat}, {"layers", layers}}.dump());
}

void adopt_snapshot(const Store& store, const Shipment& shipment) {
  const Snapshots snapshots(store);
  const std::string& id = shipment.snapshot.id;
  const Lock lock = Lock::acquire(store.fd(), records::SnapshotRecord::kKind.folder);
  if (snapshots.resolve(id)) return;
  snapshots.require_free_name(shipment.snapshot.name);
  clear_namesakes(store, id);
  Draft draft(store, id);
  create_file(draft.fd(), kShipmentFile, shipment.text());
  snapshots.publish(draft, shipment.snapshot);
}

bool awaits_files(const Store& store, const std::string& item) {
  return !linked_layer(store, item) && stat_at(store.fd(), item + "/" + kShipmentFile);
}

Shipment read_shipment(const Store& store, const std::string& id) {
  const auto text = read_file(store.fd(), Snapshots::path_of(id) + "/" + kShipmentFile);
  if (!text) Snapshots(store).fail_not_found(id);
  return Shipment::parse(*text);
}

void deliver_files(const Store& store, const std::string& id, const std::string& layer,
                   const std::string& origin) {
  const std::string item = Snapshots::path_of(id);
  const Lock lock = Lock::acquire(store.fd(), item);
  if (!awaits_files(store, item)) return;
  if (!origin.empty()) link_safely(store, item, kOrigin, origin);
  if (!link_safely(store, item, kBase, layer)) fail_missing_layer(layer);
}

}  // namespace sandfork::store
