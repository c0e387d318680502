// What the store knows of snapshots and layers that are in a registry.
//
// The registry gets files and nothing else. A snapshot's variables and grants are in its shipment,
// which goes from store to store by another way.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "api/records/records.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

struct ShippedLayer {
  /// The digests of its tar, and of that in zstd, which has this size.
  std::string diff_id{};
  std::string digest{};
  std::uint64_t size = 0;

  bool operator==(const ShippedLayer&) const = default;
};

/// The lowest first.
using ShippedLayers = std::vector<ShippedLayer>;

std::vector<std::string> diff_ids_of(const ShippedLayers& layers);

/// All that another store needs to have a snapshot.
struct Shipment {
  /// Fails with `invalid_input`, or `unsupported` for a later format.
  static Shipment parse(const std::string& text);
  std::string text() const;

  records::SnapshotRecord snapshot{};
  /// With the digest of its manifest.
  std::string reference{};
  ShippedLayers layers{};
  /// How many of those show its origin. 0 if that is not among them.
  std::size_t origin = 0;
};

/// The blobs that show what a layer and those below it show; none if it was never shipped. A merge
/// leaves them true. The registry may have dropped them since.
ShippedLayers read_shipped(int dir, const std::string& layer_folder);
void write_shipped(int dir, const std::string& layer_folder, const ShippedLayers& layers);

/// Publishes the snapshot without its files, unless the store has that id.
void adopt_snapshot(const Store& store, const Shipment& shipment);
/// Whether it was adopted, and has not been fetched. `item` is its path from the store.
bool awaits_files(const Store& store, const std::string& item);
Shipment read_shipment(const Store& store, const std::string& id);
/// Gives it its files, which must be on disk and held. `origin` may be empty.
void deliver_files(const Store& store, const std::string& id, const std::string& layer,
                   const std::string& origin);

}  // namespace sandfork::store
