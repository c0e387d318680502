// A run is merged into its topmost layer, which gets a new tree and then a new base. Files are
// copied, since a hard link would change the link count that running sandboxes see.
#include "local/common/store/merge.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/errors.hpp"
#include "base/sys/attributes.hpp"
#include "local/common/store/copier.hpp"
#include "local/common/store/durability.hpp"
#include "local/common/store/layer_view.hpp"
#include "local/common/store/layers.hpp"
#include "local/common/store/sizes.hpp"

namespace sandfork::store {
namespace {

/// With this length, a byte is copied once for each 16-fold growth of its layer, and a stack has
/// fewer than 16 layers of each order of size.
constexpr std::size_t kRunLength = 16;
constexpr std::uint64_t kSmallLayer = std::uint64_t{256} << 10U;

/// Writes into `to` what the layers above `level` add to those from there down. The result is also
/// right on top of any layer that it replaces, because it hides each of their names that it lacks.
// NOLINTNEXTLINE(misc-no-recursion): bounded by `View`.
void flatten(const View& view, std::size_t level, int to, const Copier& copier) {
  for (const auto& [name, first_level] : view.names(level)) {
    const auto entry = view.find(name, first_level);
    if (!entry) {
      // In a directory that lies in one layer alone, overlayfs would list a whiteout.
      if (view.reaches(level)) make_whiteout(to, name);
    } else if (S_ISDIR(entry->status.st_mode)) {
      const View inner = view.enter(name);
      const Fd dir = make_directory(to, name);
      if (!inner.reaches(level)) make_opaque(dir.get());
      flatten(inner, level, dir.get(), copier);
    } else {
      copier.copy(entry->dir, name, entry->status, to);
    }
  }
  copy_attributes(view.top(), to, "a directory");
}

/// Merges the first `count` layers of the stack.
void merge(const Store& store, std::span<const Pin> stack, std::size_t count) {
  const std::string path = layer_path(stack[0].layer);
  const LayerDraft draft(store);
  draft.set_base(stack[0].layer);  // This keeps the layers from being deleted meanwhile.
  flatten(View(stack), count, draft.tree(), Copier(draft.folder()));
  sync_filesystem(store);

  drop_link(store, path, kNext);
  if (!add_link(store, path, kNext, stack[count].layer)) fail_missing_layer(stack[count].layer);
  forget_size(store, stack[0].layer);
  // The old tree goes to the trash with the draft.
  check(rename_directly(draft.folder(), "tree", store.fd(), path + "/tree", RENAME_EXCHANGE),
        "merge layers");
  check(::fsync(open_dir(store.fd(), path).get()), "merge layers");
  promote_next(store, path, kBase);
}

/// Counts the layers of a similar size at the top of a stack. The bottom layer never counts,
/// because it is usually an image's, which many stacks share.
std::size_t length_of_run(const Store& store, std::span<const Pin> stack) {
  std::uint64_t largest = kSmallLayer;
  std::size_t length = 0;
  for (; length + 1 < stack.size(); ++length) {
    const std::uint64_t size = sealed_size(store, stack[length]);
    if (length > 0 && size > 2 * largest) break;
    largest = std::max(largest, size);
  }
  return length;
}

/// Merges the first run that is long enough, and returns whether there was one.
bool merge_one_run(const Store& store, const std::string& top) {
  const Stack stack = pin_stack(store, top);
  for (std::span<const Pin> rest = stack; rest.size() > kRunLength;) {
    const std::size_t length = length_of_run(store, rest);
    if (length >= kRunLength) {
      merge(store, rest, length);
      return true;
    }
    rest = rest.subspan(length);
  }
  return false;
}

}  // namespace

void merge_deep_layers(const Store& store, const std::string& top, IfBusy policy) {
  const std::optional<Lock> lock = policy == IfBusy::wait ? Lock::acquire(store.fd(), "layers")
                                                          : Lock::try_acquire(store.fd(), "layers");
  // The snapshot that sealed `top` may have been undone since the merge was requested.
  if (!is_sealed(store, top)) return;
  try {
    while (lock && merge_one_run(store, top)) {
    }
  } catch (const Error& error) {
    // Nothing holds `top` for this process, so its deletion in mid-merge is no fault.
    if (is_sealed(store, top))
      throw Error(error.code(), "cannot merge layers: " + std::string(error.what()))
          .with_detail(error.detail());
  }
}

}  // namespace sandfork::store
