#include "local/common/store/prune.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/errors.hpp"
#include "local/common/store/block_deltas.hpp"
#include "local/common/store/layer_view.hpp"
#include "local/common/store/sizes.hpp"

namespace sandfork::store {
namespace {

std::string prunable_mark_of(const std::string& layer) { return layer_path(layer) + "/prunable"; }
/// A layer is finished, and gets this mark, once the files that higher layers hide have been
/// deleted from this layer and from the prunable layers below it.
std::string finished_mark_of(const std::string& layer) {
  return layer_path(layer) + "/pruned-below";
}
std::string holders_of(const std::string& layer) { return layer_path(layer) + "/holders"; }

using VisitHidden = std::function<void(int dir, const std::string& name, const Stat& status)>;

/// Visits the regular files of `lower` that `upper` hides, or all of them if `upper` is -1.
// NOLINTNEXTLINE(misc-no-recursion): bounded by `kMaxDepth`.
void for_each_hidden(int upper, int lower, const VisitHidden& visit, std::size_t depth = 0) {
  for (const std::string& name : list_dir(upper < 0 ? lower : upper)) {
    const auto below = stat_at(lower, name);
    if (!below) continue;
    const auto above = upper < 0 ? std::nullopt : stat_at(upper, name);
    const Fd dir = above && S_ISDIR(above->st_mode) ? open_entry(upper, name) : Fd();
    const bool is_hidden = !dir || is_opaque(dir.get());
    if (S_ISDIR(below->st_mode) && depth < kMaxDepth) {
      for_each_hidden(is_hidden ? -1 : dir.get(), open_entry(lower, name).get(), visit, depth + 1);
    } else if (is_hidden && S_ISREG(below->st_mode)) {
      visit(lower, name, *below);
    }
  }
}

/// Returns the layer's holder, if it has exactly one that is not in the trash.
std::optional<std::string> sole_holder(const Store& store, const std::string& layer) {
  std::vector<std::string> ids = list_if_there(store, holders_of(layer));
  std::erase_if(ids, [&](const std::string& id) { return stat_at(store.fd(), "trash/" + id); });
  return ids.size() == 1 ? std::optional(ids[0]) : std::nullopt;
}

void set_mark(const Store& store, const std::string& path) {
  check_unless(EEXIST, ::mknodat(store.fd(), path.c_str(), S_IFREG | 0600, 0),
               "write to the store");
}

/// Sets the mark that keeps new holders away. Returns false if one has come first.
bool claim(const Store& store, const Pin& layer, const Pin& holder) {
  if (is_pruned(store, layer.layer)) return true;
  const std::string mark = layer_path(layer.layer) + "/" + kPrunedMark;
  set_mark(store, mark);
  if (sole_holder(store, layer.layer) == holder.layer) return true;
  remove_if_there(store.fd(), mark);
  return false;
}

/// Deletes from the layer at `level` what the first `hiding` layers hide.
void prune_layer(const Store& store, std::span<const Pin> trees, std::size_t level,
                 std::size_t hiding) {
  const Pin& layer = trees[level];
  const auto remove = [](int dir, const std::string& name, const Stat& status) {
    // A sandbox could see the link count of a file's other names change.
    if (status.st_nlink == 1) remove_if_there(dir, name);
  };
  for (const Pin& above : trees.first(hiding))
    for_each_hidden(above.lock.fd(), layer.lock.fd(), remove);
  for (const std::string& name : list_deltas(store, layer.layer)) {
    const auto delta = open_delta(store, layer.layer, name);
    if (!delta) continue;
    const auto stored = find_stored_file(store, trees, delta->header.path, 0);
    if (!stored || stored->level <= level)
      remove_if_there(store.fd(), layer_path(layer.layer) + "/" + kDeltasFolder + "/" + name);
  }
  forget_size(store, layer.layer);
}

/// Returns false if a merge has replaced any of the trees meanwhile.
bool prune_stack(const Store& store, const Stack& trees) {
  const auto is_prunable = [&](std::size_t level) {
    return stat_at(store.fd(), prunable_mark_of(trees[level].layer)) &&
           sole_holder(store, trees[level].layer) == trees[level - 1].layer;
  };
  // Each layer after `first` is held only by the one above it. The layers above `newest` may hide
  // files that are still there.
  std::size_t first = 0;
  std::size_t newest = 0;
  for (std::size_t level = 1; level < trees.size(); ++level) {
    const std::string& layer = trees[level].layer;
    const bool is_finished = stat_at(store.fd(), finished_mark_of(layer)).has_value();
    if (is_finished && newest == first && is_prunable(level)) continue;
    if (is_prunable(level)) {
      // Pruners wait for each other, but not for a reader, which may take minutes.
      const Lock turn = Lock::acquire(store.fd(), layer_path(layer) + "/sealed");
      const auto unread = Lock::try_acquire(store.fd(), holders_of(layer));
      if (unread && is_prunable(level) && claim(store, trees[level], trees[level - 1])) {
        if (!is_finished) newest = level;
        prune_layer(store, std::span(trees).subspan(first), level - first, newest - first);
        continue;
      }
    }
    if (newest > first && !is_current(store, trees)) return false;
    // A reader or a merge keeps a finished layer out of reach, so a later call must try again.
    for (; !is_finished && newest > first; --newest)
      set_mark(store, finished_mark_of(trees[newest].layer));
    first = newest = level;
  }
  return true;
}

}  // namespace

bool hides_a_file(const Pin& upper, const Pin& lower) {
  bool found = false;
  for_each_hidden(upper.lock.fd(), lower.lock.fd(),
                  [&](int, const std::string&, const Stat&) { found = true; });
  return found;
}

void allow_pruning(const Store& store, const std::string& layer) {
  // Without the mark, the layer's old files stay until it is merged.
  std::ignore = ::linkat(store.fd(), (layer_path(layer) + "/sealed").c_str(), store.fd(),
                         prunable_mark_of(layer).c_str(), 0);
}

void forbid_pruning(const Store& store, const std::string& layer) {
  remove_if_there(store.fd(), prunable_mark_of(layer));
}

void keep_whole(const Store& store, Pin& pin) {
  if (auto lock = Lock::share(store.fd(), holders_of(pin.layer)))
    pin.kept_whole.emplace(std::move(*lock));
}

std::string last_sole_holder(const Store& store, std::string layer) {
  while (auto holder = sole_holder(store, layer)) {
    if (!is_sealed(store, *holder)) break;
    layer = std::move(*holder);
  }
  return layer;
}

void prune_layers(const Store& store, const std::string& top) {
  while (is_sealed(store, top) && !prune_stack(store, pin_trees(store, top))) {
  }
}

}  // namespace sandfork::store
