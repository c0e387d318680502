// A run is merged into its topmost layer, which gets a new tree and then a new base. Files are
// copied, since a hard link would change the link count that running sandboxes see.
#include "local/common/store/merge.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <map>

#include "base/errors.hpp"
#include "base/sys/attributes.hpp"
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

/// The files whose whole version and deltas both lie in the merged layers, by their paths.
using Rebuilt = std::map<std::string, StoredFile>;

/// Writes what the layers above `level` add to those from there down. The result is also right on
/// top of any layer that it replaces, because it hides each of their names that it lacks.
struct Flattener {
  std::size_t level;
  const Rebuilt* rebuilt;
  Copier copier;

  /// `prefix` is the directory's path from the root, with a slash after each name.
  // NOLINTNEXTLINE(misc-no-recursion): bounded by `View`.
  void write(const View& view, const std::string& prefix, int to) const {
    for (const auto& [name, first_level] : view.names(level)) {
      const auto entry = view.find(name, first_level);
      if (!entry) {
        // In a directory that lies in one layer alone, overlayfs would list a whiteout.
        if (view.reaches(level)) make_whiteout(to, name);
      } else if (S_ISDIR(entry->status.st_mode)) {
        const View inner = view.enter(name);
        const Fd dir = make_directory(to, name);
        if (!inner.reaches(level)) make_opaque(dir.get());
        write(inner, prefix + name + "/", dir.get());
      } else if (const auto stored = rebuilt->find(prefix + name); stored != rebuilt->end()) {
        stored->second.rebuild(open_at(to, name, {O_WRONLY | O_CREAT | O_EXCL, 0600}).get());
      } else {
        copier.copy(entry->dir, name, entry->status, to);
      }
    }
    copy_attributes(view.top(), to, "a directory");
  }
};

/// Writes the files of the first `count` layers into the draft. Returns the versions of the block
/// deltas that the draft gets.
std::vector<std::string> merge_files(const Store& store, std::span<const Pin> stack,
                                     std::size_t count, const LayerDraft& draft) {
  std::vector<std::string> versions;
  Rebuilt rebuilt;
  for (const BlockDelta& newest : visible_deltas(store, stack)) {
    const std::string& path = newest.header.path;
    auto stored = newest.level < count ? find_stored_file(store, stack, path) : std::nullopt;
    if (!stored) continue;
    if (stored->level < count) {
      rebuilt.emplace(path, std::move(*stored));
      continue;
    }
    std::erase_if(stored->deltas, [&](const BlockDelta& delta) { return delta.level >= count; });
    combine_deltas(draft.folder(), stored->deltas);
    versions.push_back(newest.header.version);
  }
  Flattener{count, &rebuilt, Copier(draft.folder())}.write(View(stack), "", draft.tree());
  for (const auto& [path, stored] : rebuilt) {
    if (stored.deltas[0].level == 0) drop_full_copy(store, stored.deltas[0].header.version);
  }
  return versions;
}

/// Merges the first `count` layers of the stack.
void merge(const Store& store, std::span<Pin> stack, std::size_t count, Urgency urgency) {
  const std::string& layer = stack[0].layer;
  const std::string path = layer_path(layer);
  const LayerDraft draft(store);
  for (Pin& pin : stack.first(count)) keep_whole(store, pin);
  // This link keeps the layers from being deleted meanwhile.
  draft.set_base(layer, IfPruned::accept);
  for (const Pin& pin : stack.subspan(1, count - 1)) forbid_pruning(store, pin.layer);
  const std::vector<std::string> versions = merge_files(store, stack, count, draft);
  Flush flush(store);
  flush.add_tree(draft.path());
  if (flush.needs_syncfs() && urgency == Urgency::background)
    sleep_for(time_until_next_sync(store));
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
  // The old tree goes to the trash with the draft.
  check(rename_directly(draft.folder(), "tree", store.fd(), path + "/tree", RENAME_EXCHANGE),
        "merge layers");
  forget_size(store, layer);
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
bool merge_one_run(const Store& store, const std::string& top, Urgency urgency) {
  Stack stack = pin_trees(store, top);
  if (stack.size() <= kRunLength) return false;
  // The bottom layer never counts, because it is usually an image's, which many stacks share.
  std::vector<std::uint64_t> sizes;
  for (const Pin& pin : std::span(stack).first(stack.size() - 1))
    sizes.push_back(sealed_size(store, pin));
  for (std::size_t start = 0; start < sizes.size(); ++start) {
    if (const std::size_t length = length_of_run(std::span(sizes).subspan(start))) {
      merge(store, std::span(stack).subspan(start), length, urgency);
      return true;
    }
  }
  return false;
}

}  // namespace

bool merge_deep_layers(const Store& store, const std::string& top, Urgency urgency) {
  const std::optional<Lock> lock = urgency == Urgency::now
                                       ? Lock::acquire(store.fd(), "layers")
                                       : Lock::try_acquire(store.fd(), "layers");
  // The snapshot that sealed `top` may have been undone since the merge was requested.
  if (!is_sealed(store, top)) return false;
  bool has_merged = false;
  try {
    while (lock && merge_one_run(store, top, urgency)) has_merged = true;
  } catch (const Error& error) {
    // Nothing holds `top` for this process, so its deletion in mid-merge is no fault.
    if (is_sealed(store, top))
      throw Error(error.code(), "cannot merge layers: " + std::string(error.what()))
          .with_detail(error.detail());
  }
  return has_merged;
}

}  // namespace sandfork::store
