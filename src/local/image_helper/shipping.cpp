#include "local/image_helper/shipping.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/remove_tree.hpp"
#include "local/common/isolation/outer_namespace.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/chains.hpp"
#include "local/common/store/durability.hpp"
#include "local/common/store/layers.hpp"
#include "local/image_helper/image_draft.hpp"
#include "local/image_helper/layout.hpp"
#include "local/image_helper/skopeo.hpp"
#include "local/image_helper/tool.hpp"
#include "local/image_helper/turn.hpp"

namespace sandfork::images {
namespace {

using store::ShippedLayers;

/// A registry that restarts should not cost an attempt.
constexpr const char* kRetries = "--retry-times=3";
/// In a layout, beside what OCI defines: a folder for each layer that was packed.
constexpr const char* kPacked = "packed";

/// One of 256 locks, so that none has to be removed. `name` ends in hexadecimal digits.
Lock await_layer(const store::Store& store, const std::string& name, store::Reporter& reporter) {
  return await_turn(store, "transfers/" + name.substr(name.size() - 2),
                    "Waiting for another process to move the same layer", reporter);
}

std::vector<Blob> blobs_of(const ShippedLayers& layers) {
  std::vector<Blob> blobs;
  for (const auto& [diff_id, digest, size] : layers)
    blobs.push_back({blob_path(digest), digest, size, diff_id});
  return blobs;
}

/// One push of a snapshot's layers.
class Consignment {
 public:
  /// Unless `trusts_notes`, it packs the layers that were shipped before too.
  Consignment(const store::Store& store, const Ship& request, bool trusts_notes,
              store::Reporter& reporter)
      : store_(&store),
        request_(&request),
        reporter_(&reporter),
        trusts_notes_(trusts_notes),
        item_(store::Snapshots::path_of(request.id)),
        top_(store::require_layer(store, item_)),
        layout_(store, random_id("ship")) {}

  store::Shipment send() {
    // Templates on one image would otherwise each pack it.
    std::optional<Lock> turn;
    for (std::string awaited, next; (next = lowest_unshipped()) != awaited; awaited = next) {
      turn.reset();
      if (!next.empty()) turn.emplace(await_layer(*store_, next, *reporter_));
    }
    store::Shipment shipment{store::Snapshots(*store_).get(request_->id)};
    isolation::run_in_outer_namespace(store_->ids(), [this] { pack(); });
    shipment.layers = store::read_shipped(layout_.fd(), ".");
    write_manifest(layout_.fd(), {.created = shipment.snapshot.created, .user = "root"},
                   blobs_of(shipment.layers));
    RemoteImage remote = RemoteImage::parse(request_->repository);
    remote.version = ":" + request_->id;
    shipment.reference = upload(layout_, remote, {"--preserve-digests", kRetries}, *reporter_);
    take_notes();
    const ShippedLayers origin = shipped(store::origin_of(*store_, item_));
    if (std::ranges::mismatch(origin, shipment.layers).in1 == origin.end())
      shipment.origin = origin.size();
    return shipment;
  }

 private:
  ShippedLayers shipped(const std::string& layer) const {
    return store::read_shipped(store_->fd(), store::layer_path(layer));
  }

  std::string lowest_unshipped() const {
    std::string lowest;
    for (std::optional layer = top_; layer && shipped(*layer).empty();
         layer = store::linked_layer(*store_, store::layer_path(*layer)))
      lowest = *layer;
    return lowest;
  }

  /// It runs in another process, so it leaves what it finds in the layout.
  void pack() const {
    const store::Stack stack = store::pin_stack(*store_, top_);
    ShippedLayers layers;
    std::size_t unshipped = 0;
    for (; unshipped < stack.size(); ++unshipped) {
      if (trusts_notes_) layers = shipped(stack[unshipped].layer);
      // Shipping each step of a long episode adds a blob each time. Merges keep the stack itself
      // short, so starting from further down makes the list short again.
      if (layers.size() + unshipped > std::max(kMaxLayers / 2, stack.size())) layers.clear();
      if (!layers.empty()) break;
    }
    LayerWriter writer(layout_.fd(), request_->id, *reporter_);
    const Fd packed = make_dirs(layout_.fd(), kPacked);
    while (unshipped > 0) {
      const store::Pin& pin = stack[--unshipped];
      const Blob blob = writer.write_compressed(pin);
      layers.push_back({blob.diff_id, blob.digest, blob.size});
      store::write_shipped(make_dirs(packed.get(), pin.layer).get(), ".", layers);
    }
    store::write_shipped(layout_.fd(), ".", layers);
  }

  /// Only now that the registry has the blobs.
  void take_notes() const {
    if (request_->stays) store::flush_item(*store_, item_);
    const Fd packed = open_dir(layout_.fd(), kPacked);
    for (const std::string& layer : list_dir(packed.get())) {
      const ShippedLayers layers = store::read_shipped(packed.get(), layer);
      if (request_->stays) store::note_chain(*store_, chains_of(diff_ids_of(layers)).back(), layer);
      store::write_shipped(store_->fd(), store::layer_path(layer), layers);
    }
  }

  const store::Store* store_;
  const Ship* request_;
  store::Reporter* reporter_;
  bool trusts_notes_;
  std::string item_;
  std::string top_;
  store::Draft layout_;
};

/// Returns nothing if the registry lacks a blob that was shipped before: it is another one, or has
/// collected its garbage.
std::optional<store::Shipment> send_what_is_new(const store::Store& store, const Ship& request,
                                                store::Reporter& reporter) {
  try {
    return Consignment(store, request, true, reporter).send();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (message.find("/blobs/sha256/") == std::string_view::npos ||
        message.find("no such file") == std::string_view::npos)
      throw;
    return std::nullopt;
  }
}

}  // namespace

store::Shipment ship(const store::Store& store, const Ship& request, store::Reporter& reporter) {
  require_tool("skopeo", "talking to a registry");
  if (auto shipment = send_what_is_new(store, request, reporter)) return std::move(*shipment);
  const Lock turn = await_turn(store, "transfers/afresh",
                               "Waiting for another process to fill the registry", reporter);
  if (auto shipment = send_what_is_new(store, request, reporter)) return std::move(*shipment);
  return Consignment(store, request, false, reporter).send();
}

void fetch(const store::Store& store, const std::string& id, store::Reporter& reporter) {
  const store::Shipment shipment = store::read_shipment(store, id);
  const std::vector<std::string> diff_ids = diff_ids_of(shipment.layers);
  const std::vector<Blob> blobs = blobs_of(shipment.layers);
  // Two snapshots that lack a layer in common lack the same lowest one.
  std::unique_ptr<ImageDraft> draft;
  std::optional<Lock> turn;
  for (std::string awaited;;) {
    draft = std::make_unique<ImageDraft>(store, records::ImageRecord{.name = id}, diff_ids);
    if (!draft->lacks_layers() || draft->next_chain() == awaited) break;
    awaited = draft->next_chain();
    turn.reset();
    turn.emplace(await_layer(store, awaited, reporter));
  }
  if (draft->lacks_layers()) {
    const store::Draft layout(store, random_id("fetch"));
    std::vector<std::string> digests;
    std::ranges::transform(blobs, std::back_inserter(digests), &Blob::digest);
    draft->mark_unwanted(layout.fd(), digests);
    download(RemoteImage::parse(shipment.reference), layout, kRetries, "Fetching " + id, reporter);
    isolation::continue_in_outer_namespace(store.ids());
    draft->add_layers(layout.fd(), blobs, reporter);
    empty_folder(layout.fd());  // Before it is flushed to disk for nothing.
  }
  const std::string top = draft->share_layers(reporter);

  const std::vector<std::string> chains = chains_of(diff_ids);
  ShippedLayers below;
  std::string origin;
  for (const store::ShippedLayer& each : shipment.layers) {
    const auto layer = store::find_chain(store, chains[below.size()]);
    below.push_back(each);
    if (!layer) continue;  // It was merged away.
    store::write_shipped(store.fd(), store::layer_path(*layer), below);
    if (below.size() == shipment.origin) origin = *layer;
  }
  store::deliver_files(store, id, top, origin);
}

}  // namespace sandfork::images
