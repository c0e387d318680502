// Moves a snapshot between stores through a registry. Unlike `image push`, this packs each layer
// only once, and a layer keeps its digest from store to store.
#include <algorithm>

#include "base/ids.hpp"
#include "base/sys/remove_tree.hpp"
#include "local/common/isolation/user_namespace.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/durability.hpp"
#include "local/common/store/full_copies.hpp"
#include "local/common/store/layers.hpp"
#include "local/image_helper/external_program.hpp"
#include "local/image_helper/image_draft.hpp"
#include "local/image_helper/pack.hpp"
#include "local/image_helper/registry.hpp"
#include "local/image_helper/requests.hpp"

namespace sandfork::images {
namespace {

using store::PushedLayers;

/// skopeo retries so that a registry's restart does not fail an eval's attempt.
constexpr const char* kRetries = "--retry-times=3";
/// This extra folder in a layout has a subfolder for each layer that was packed.
constexpr const char* kPacked = "packed";

/// Takes one of 256 locks, so that no lock has to be removed. `name` ends in hexadecimal digits.
Lock lock_layer_transfer(const store::Store& store, const std::string& name,
                         store::ProgressReporter& reporter) {
  return store::lock_folder(store, "transfers/" + name.substr(name.size() - 2),
                            "Waiting for another process to move the same layer", reporter);
}

std::vector<OciBlob> blobs_of(const PushedLayers& layers) {
  std::vector<OciBlob> blobs;
  for (const auto& [diff_id, digest, size] : layers)
    blobs.push_back({blob_path(digest), digest, size, diff_id});
  return blobs;
}

/// One push of a snapshot's layers.
class LayerPush {
 public:
  /// With `skips_pushed`, layers that were pushed before are not packed again.
  LayerPush(const store::Store& store, const ShareSnapshot& request, bool skips_pushed,
            store::ProgressReporter& reporter)
      : store_(&store),
        request_(&request),
        reporter_(&reporter),
        skips_pushed_(skips_pushed),
        item_(store::Snapshots::path_of(request.id)),
        top_(store::require_layer(store, item_)),
        layout_(store, random_id("ship")) {}

  store::SharedSnapshot send() {
    // Lock the lowest new layer, or templates that share an image would each pack that image.
    std::optional<Lock> lock;
    for (std::string awaited, next; (next = lowest_unpushed()) != awaited; awaited = next) {
      lock.reset();
      if (!next.empty()) lock.emplace(lock_layer_transfer(*store_, next, *reporter_));
    }
    store::SharedSnapshot shared{store::Snapshots(*store_).get(request_->id)};
    isolation::run_in_outer_namespace(store_->ids(), [this] { pack(); });
    shared.layers = store::read_pushed_layers(layout_.fd(), ".");
    write_manifest(layout_.fd(), {.created = shared.snapshot.created, .user = "root"},
                   blobs_of(shared.layers));
    RemoteImage remote = RemoteImage::parse(request_->repository);
    remote.version = ":" + request_->id;
    has_skipped_layers_ =
        list_dir(open_dir(layout_.fd(), kPacked).get()).size() < shared.layers.size();
    shared.reference = upload(layout_, remote, {"--preserve-digests", kRetries}, *reporter_);
    record_pushed_layers();
    const PushedLayers origin = pushed_layers(store::origin_of(*store_, item_));
    if (std::ranges::mismatch(origin, shared.layers).in1 == origin.end())
      shared.origin = origin.size();
    return shared;
  }

  /// Whether `send` left out layers on the assumption that the registry still has them.
  bool has_skipped_layers() const { return has_skipped_layers_; }

 private:
  PushedLayers pushed_layers(const std::string& layer) const {
    return store::read_pushed_layers(store_->fd(), store::layer_path(layer));
  }

  std::string lowest_unpushed() const {
    std::string lowest;
    for (std::optional layer = top_; layer && pushed_layers(*layer).empty();
         layer = store::linked_layer(*store_, store::layer_path(*layer)))
      lowest = *layer;
    return lowest;
  }

  /// Packs the layers. This runs in a child process, so it leaves its results in the layout.
  void pack() const {
    const store::Stack stack = store::pin_stack(*store_, top_);
    PushedLayers layers;
    std::size_t unpushed = 0;
    for (; unpushed < stack.size(); ++unpushed) {
      if (skips_pushed_) layers = pushed_layers(stack[unpushed].layer);
      // Sharing each step of a long episode adds a blob each time. Merges keep the stack itself
      // short, so packing again from further down makes the list short too.
      if (layers.size() + unpushed > std::max(kMaxLayers / 2, stack.size())) layers.clear();
      if (!layers.empty()) break;
    }
    BlobWriter writer(layout_.fd(), request_->id, *reporter_);
    const Fd packed = make_dirs(layout_.fd(), kPacked);
    const auto pack_trees = [&](const store::Stack& trees, std::size_t count) {
      for (const BlobSource& each : split_into_blobs(*store_, trees, count)) {
        const OciBlob blob = writer.write_compressed(each);
        layers.push_back({blob.diff_id, blob.digest, blob.size});
        store::write_pushed_layers(make_dirs(packed.get(), each.trees[0].layer).get(), ".", layers);
      }
    };
    // The origin must end a blob, so that the receiver can compare the snapshot with it.
    const std::string origin = store::origin_of(*store_, item_);
    const auto above = static_cast<std::size_t>(
        std::ranges::find(stack, origin, &store::Pin::layer) - stack.begin());
    if (above < unpushed) {
      // The origin's own stack has full copies of the files that later layers hide.
      const store::Stack below = store::pin_stack(*store_, origin);
      const auto pushed = unpushed == stack.size()
                              ? below.end()
                              : std::ranges::find(below, stack[unpushed].layer, &store::Pin::layer);
      if (pushed == below.end()) layers.clear();
      pack_trees(below, static_cast<std::size_t>(pushed - below.begin()));
      unpushed = above;
    }
    pack_trees(stack, unpushed);
    store::write_pushed_layers(layout_.fd(), ".", layers);
  }

  /// Records in the store which blobs show each layer. The registry must have the blobs by then.
  void record_pushed_layers() const {
    if (request_->is_kept) store::flush_item(*store_, item_);
    const Fd packed = open_dir(layout_.fd(), kPacked);
    for (const std::string& layer : list_dir(packed.get())) {
      const PushedLayers layers = store::read_pushed_layers(packed.get(), layer);
      if (request_->is_kept)
        store::note_chain(*store_, chains_of(diff_ids_of(layers)).back(), layer);
      store::write_pushed_layers(store_->fd(), store::layer_path(layer), layers);
    }
  }

  const store::Store* store_;
  const ShareSnapshot* request_;
  store::ProgressReporter* reporter_;
  bool skips_pushed_;
  bool has_skipped_layers_ = false;
  std::string item_;
  std::string top_;
  store::Draft layout_;
};

/// Pushes only the layers that were never pushed. Returns nothing if that fails after skipping
/// some, because this may be another registry, or one that has collected its garbage.
std::optional<store::SharedSnapshot> push_new_layers(const store::Store& store,
                                                     const ShareSnapshot& request,
                                                     store::ProgressReporter& reporter) {
  LayerPush push(store, request, true, reporter);
  try {
    return push.send();
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled || !push.has_skipped_layers()) throw;
    return std::nullopt;
  }
}

}  // namespace

store::SharedSnapshot share_snapshot(const store::Store& store, const ShareSnapshot& request,
                                     store::ProgressReporter& reporter) {
  require_tool("skopeo", "talking to a registry");
  if (auto shared = push_new_layers(store, request, reporter)) return std::move(*shared);
  const std::string refilling = "transfers/afresh";
  make_dirs(store.fd(), refilling, {.mode = 0700});
  std::optional<Lock> lock = Lock::try_acquire(store.fd(), refilling);
  if (!lock) {
    lock.emplace(store::lock_folder(store, refilling,
                                    "Waiting for another process to fill the registry", reporter));
    // The process that held the lock has probably pushed the layers that were missing.
    if (auto shared = push_new_layers(store, request, reporter)) return std::move(*shared);
  }
  return LayerPush(store, request, false, reporter).send();
}

void fetch(const store::Store& store, const std::string& id, store::ProgressReporter& reporter) {
  const store::SharedSnapshot shared = store::read_shared_snapshot(store, id);
  const std::vector<std::string> diff_ids = diff_ids_of(shared.layers);
  const std::vector<OciBlob> blobs = blobs_of(shared.layers);
  // Two snapshots that lack a layer in common lack the same lowest one.
  std::unique_ptr<ImageDraft> draft;
  std::optional<Lock> lock;
  for (std::string awaited;;) {
    draft = std::make_unique<ImageDraft>(store, records::ImageRecord{.name = id}, diff_ids);
    if (!draft->lacks_layers() || draft->next_chain() == awaited) break;
    awaited = draft->next_chain();
    lock.reset();
    lock.emplace(lock_layer_transfer(store, awaited, reporter));
  }
  if (draft->lacks_layers()) {
    const store::Draft layout(store, random_id("fetch"));
    std::vector<std::string> digests;
    std::ranges::transform(blobs, std::back_inserter(digests), &OciBlob::digest);
    draft->mark_blobs_to_skip(layout.fd(), digests);
    download(RemoteImage::parse(shared.reference), layout, kRetries, "Fetching " + id, reporter);
    isolation::continue_in_outer_namespace(store.ids());
    draft->add_layers(layout.fd(), blobs, reporter);
    empty_folder(layout.fd());  // The blobs need not be flushed to disk.
  }
  const std::string top = draft->share_layers(reporter);

  const std::vector<std::string> chains = chains_of(diff_ids);
  PushedLayers below;
  std::string origin;
  for (const store::PushedLayer& each : shared.layers) {
    const auto layer = store::find_chain(store, chains[below.size()]);
    below.push_back(each);
    if (!layer) continue;  // That layer has been merged into another.
    store::write_pushed_layers(store.fd(), store::layer_path(*layer), below);
    if (below.size() == shared.origin) origin = *layer;
  }
  store::attach_files(store, id, top, origin);
}

}  // namespace sandfork::images
