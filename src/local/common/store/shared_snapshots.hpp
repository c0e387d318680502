// Records snapshots and layers that are shared between stores through a registry.
//
// The registry gets only files. A snapshot's variables and settings are in a `SharedSnapshot`,
// which the caller carries from one store to the other.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "api/records/records.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {

struct PushedLayer {
  /// `diff_id` is the digest of the layer's tar. `digest` and `size` describe that tar in zstd.
  std::string diff_id{};
  std::string digest{};
  std::uint64_t size = 0;

  bool operator==(const PushedLayer&) const = default;
};

/// A stack of layers in a registry, with the lowest first.
using PushedLayers = std::vector<PushedLayer>;

std::vector<std::string> diff_ids_of(const PushedLayers& layers);

/// Everything that another store needs in order to fetch and restore a snapshot.
struct SharedSnapshot {
  /// Fails with `invalid_input`, or `unsupported` for a later format.
  static SharedSnapshot parse(const std::string& text);
  std::string text() const;

  records::SnapshotRecord snapshot{};
  /// The image reference in the registry, with the digest of its manifest.
  std::string reference{};
  PushedLayers layers{};
  /// How many of the lowest `layers` make up the snapshot's origin, or 0 if it is not among them.
  std::size_t origin = 0;
};

/// Returns the blobs that together show the same files as a layer's stack, or none if the layer was
/// never pushed. They stay valid after a merge, but the registry may have dropped them.
PushedLayers read_pushed_layers(int dir, const std::string& layer_folder);
void write_pushed_layers(int dir, const std::string& layer_folder, const PushedLayers& layers);

/// Publishes the snapshot without its files, unless the store already has its id.
void adopt_snapshot(const Store& store, const SharedSnapshot& shared);
/// Whether the snapshot at the path `item` was adopted, and its files have not been fetched yet.
bool needs_fetching(const Store& store, const std::string& item);
SharedSnapshot read_shared_snapshot(const Store& store, const std::string& id);
/// Links an adopted snapshot to its layers, which must be on disk and held. `origin` may be empty.
void attach_files(const Store& store, const std::string& id, const std::string& layer,
                  const std::string& origin);

}  // namespace sandfork::store
