#include "keeper/disk.hpp"

#include "base/errors.hpp"
#include "base/remove_tree.hpp"
#include "store/merge.hpp"
#include "store/sizes.hpp"

namespace sandfork::keeper {
namespace {

using store::kBase;
using store::kCaptured;
using store::kNext;

constexpr const char* kWorkFolder = "work";
/// If the janitors have fallen this far behind, the caller waits for a merge.
constexpr std::size_t kTooDeep = runtime::kMaxLayers / 2;

}  // namespace

void Disk::add_layer(const std::string& base, const char* link) const {
  store::LayerDraft layer(*store_);
  layer.stand_on(base);
  layer.inherit_root();
  store::drop_link(*store_, path_, kNext);
  layer.publish(path_, link);
}

runtime::Overlay Disk::prepare_overlay(const char* link) {
  release();
  if (const std::string top = store::require_layer(*store_, path_, link);
      store::is_sealed(*store_, top)) {
    add_layer(top, kNext);
    store::promote_next(*store_, path_, link);
  }
  const std::string top = store::require_layer(*store_, path_, link);
  mounted_ = store::pin_stack(*store_, top);
  if (mounted_.size() > kTooDeep) {
    const auto merge = [&] {
      store::merge_deep_layers(*store_, mounted_[1].layer, store::IfBusy::wait);
    };
    mounted_.size() > runtime::kMaxLayers + 1 ? merge() : best_effort(merge);
    mounted_ = store::pin_stack(*store_, top);
  }
  depth_ = mounted_.size();

  runtime::Overlay overlay{.upper = store::tree_path(top), .work = path_ + "/" + kWorkFolder};
  for (const store::Pin& pin : std::span(mounted_).subspan(1))
    overlay.lower.push_back(store::tree_path(pin.layer));
  const Fd folder = open_dir(store_->fd(), path_);
  remove_tree(folder.get(), kWorkFolder);  // A volatile mount's cannot be used twice.
  check(::mkdirat(folder.get(), kWorkFolder, 0700), "write to the store");
  return overlay;
}

void Disk::release() {
  if (mounted_.empty()) return;
  mounted_.clear();
  manifest_ = {};
  best_effort([&] { store::drop_link(*store_, path_, kCaptured); });
}

void Disk::require_room() const {
  if (depth_ <= runtime::kMaxLayers) return;
  fail(ErrorCode::exhausted,
       "cannot snapshot: the sandbox stands on 500 layers, the kernel's limit, and they could not "
       "be "
       "merged; is the disk full?");
}

std::string Disk::seal() {  // NOLINT(readability-make-member-function-const)
  std::string top = store::require_layer(*store_, path_);
  store::seal_layer(*store_, top);
  return top;
}

std::string Disk::capture(std::set<ino_t> mapped) {
  const bool has_last = manifest_.type != 0;
  std::string base = has_last
                         ? store::require_layer(*store_, path_, kCaptured)
                         : store::require_layer(*store_, store::layer_path(mounted_.at(0).layer));
  store::Capture capture(upper(), manifest_, std::move(mapped));
  if (capture.found_changes()) {
    store::LayerDraft layer(*store_);
    layer.stand_on(base);
    capture.write(layer);
    store::drop_link(*store_, path_, kNext);
    layer.publish(path_, kNext);
    store::seal_layer(*store_, layer.id());
    store::promote_next(*store_, path_, kCaptured);
    base = layer.id();
  }
  manifest_ = capture.take_manifest();
  return base;
}

std::uint64_t Disk::bytes_changed() const {
  const auto stack = [&](const char* link) {
    return store::pin_stack(*store_, store::require_layer(*store_, path_, link));
  };
  return store::size_of_changes(*store_, stack(store::kOrigin), stack(kBase));
}

}  // namespace sandfork::keeper
