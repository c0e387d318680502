// A run is merged into its topmost layer, which gets a new tree and then a new base. Files are
// copied, since a hard link would change the link count that running sandboxes see.
#include "local/common/store/merge.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "base/errors.hpp"
#include "base/sys/attributes.hpp"
#include "base/text/strings.hpp"
#include "local/common/store/copier.hpp"
#include "local/common/store/flush.hpp"
#include "local/common/store/full_copies.hpp"
#include "local/common/store/layer_view.hpp"
#include "local/common/store/layers.hpp"
#include "local/common/store/prune.hpp"
#include "local/common/store/sizes.hpp"

namespace sandfork::store {
namespace {

/// With this length, a byte is copied once for each 16-fold growth of its layer, and a stack has
/// fewer than 32 layers of each order of size.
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

/// Adds the block deltas of the first `count` layers to the draft. A file whose whole version is in
/// those layers too is brought up to date in the draft's tree instead. Returns the versions.
std::vector<std::string> merge_deltas(const Store& store, std::span<const Pin> stack,
                                      std::size_t count, const LayerDraft& draft) {
  std::vector<std::string> versions;
  for (const BlockDelta& newest : visible_deltas(store, stack)) {
    const std::string& path = newest.header.path;
    auto stored = newest.level < count ? find_stored_file(store, stack, path) : std::nullopt;
    if (!stored) continue;
    if (stored->level >= count) {
      std::erase_if(stored->deltas, [&](const BlockDelta& delta) { return delta.level >= count; });
      combine_deltas(draft.folder(), stored->deltas);
      versions.push_back(newest.header.version);
      continue;
    }
    const auto [parent, name] = split_path("/" + path);
    Fd dir = duplicate(draft.tree());
    for (const std::string_view step : split(parent, '/')) {
      if (!step.empty()) dir = open_dir(dir.get(), std::string(step));
    }
    const Stat times = stat_of(dir.get());
    remove_if_there(dir.get(), name);
    const Fd file = open_at(dir.get(), name, {O_WRONLY | O_CREAT | O_EXCL, 0600});
    drop_inherited_acls(file.get());
    stored->rebuild(file.get());
    set_times(dir, times);
    if (newest.level == 0) drop_full_copy(store, newest.header.version);
  }
  return versions;
}

/// Merges the first `count` layers of the stack.
void merge(const Store& store, std::span<Pin> stack, std::size_t count, IfBusy policy) {
  const std::string& layer = stack[0].layer;
  const std::string path = layer_path(layer);
  const LayerDraft draft(store);
  // This link keeps the layers from being deleted meanwhile.
  draft.set_base(layer, IfPruned::accept);
  for (Pin& pin : stack.first(count)) keep_whole(store, pin);
  for (const Pin& pin : stack.subspan(1, count - 1)) forbid_pruning(store, pin.layer);
  flatten(View(stack), count, draft.tree(), Copier(draft.folder()));
  const std::vector<std::string> versions = merge_deltas(store, stack, count, draft);
  Flush flush(store);
  flush.add_tree(draft.path());
  if (flush.needs_syncfs() && policy == IfBusy::skip) sleep_for(time_until_next_sync(store));
  flush.run();

  if (!versions.empty()) {
    const Fd from = open_dir(draft.folder(), kDeltasFolder);
    const Fd to = open_dir(make_dirs(store.fd(), path + "/" + kDeltasFolder).get(), ".");
    for (const std::string& name : list_dir(from.get()))
      check(rename_directly(from.get(), name, to.get(), name), "merge layers");
    check(::fsync(to.get()), "merge layers");
    for (const std::string& version : versions) move_full_copy(store, version, layer);
  }
  drop_link(store, path, kNext);
  if (!add_link(store, path, kNext, stack[count].layer, IfPruned::accept))
    fail_missing_layer(stack[count].layer);
  forget_size(store, layer);
  // The old tree goes to the trash with the draft.
  check(rename_directly(draft.folder(), "tree", store.fd(), path + "/tree", RENAME_EXCHANGE),
        "merge layers");
  check(::fsync(open_dir(store.fd(), path).get()), "merge layers");
  promote_next(store, path, kBase);
}

/// Returns how many layers to merge, from the first of those with these sizes. That is 0 if too few
/// are of a similar size or smaller.
std::size_t length_of_run(std::span<const std::uint64_t> sizes) {
  std::uint64_t largest = kSmallLayer;
  std::uint64_t total = 0;
  std::size_t length = 0;
  for (; length < sizes.size() && (length == 0 || sizes[length] <= 2 * largest); ++length) {
    largest = std::max(largest, sizes[length]);
    total += std::max(kSmallLayer, sizes[length]);
  }
  // A large layer is copied only if that is worth it, because the small ones below it can usually
  // be merged on their own soon afterwards.
  const bool is_mostly_one_layer = 4 * largest > total;
  return length >= (is_mostly_one_layer ? 2 : 1) * kRunLength ? length : 0;
}

/// Merges the first run that is long enough, and returns whether there was one.
bool merge_one_run(const Store& store, const std::string& top, IfBusy policy) {
  Stack stack = pin_trees(store, top);
  if (stack.size() <= kRunLength) return false;
  // The bottom layer never counts, because it is usually an image's, which many stacks share.
  std::vector<std::uint64_t> sizes;
  for (const Pin& pin : std::span(stack).first(stack.size() - 1))
    sizes.push_back(sealed_size(store, pin));
  for (std::size_t start = 0; start < sizes.size(); ++start) {
    if (const std::size_t length = length_of_run(std::span(sizes).subspan(start))) {
      merge(store, std::span(stack).subspan(start), length, policy);
      return true;
    }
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
    while (lock && merge_one_run(store, top, policy)) {
    }
  } catch (const Error& error) {
    // Nothing holds `top` for this process, so its deletion in mid-merge is no fault.
    if (is_sealed(store, top))
      throw Error(error.code(), "cannot merge layers: " + std::string(error.what()))
          .with_detail(error.detail());
  }
}

}  // namespace sandfork::store
