// Makes a snapshot that has some paths of a source snapshot and the rest of a base snapshot.
//
// One new layer is enough, on top of either stack. On the source, it undoes what differs outside
// the paths. On the base, it copies what differs inside them. The cheaper one is written, so
// neither a large workspace nor a large change elsewhere is slow by itself.
#include "base/sys/attributes.hpp"
#include "diff/paths.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/copier.hpp"
#include "local/common/store/durability.hpp"
#include "local/common/store/full_copies.hpp"
#include "local/common/store/layer_view.hpp"
#include "local/common/store/layers.hpp"
#include "local/store_helper/requests.hpp"

namespace sandfork::store {
namespace {

/// Looks up a path other than the root, without following symlinks. `parent` keeps the result open.
std::optional<View::Entry> find_path(const Stack& stack, const std::string& path, View& parent) {
  const std::size_t slash = path.rfind('/');
  parent = View(stack).enter_path(path.substr(0, slash));
  return parent.find(path.substr(slash + 1));
}

bool has_path(const Stack& stack, const std::string& path) {
  View parent;
  return path.empty() || find_path(stack, path, parent);
}

/// Resolves the symlinks among a path's parents, such as `/bin` in `/bin/tool`. Only the base's
/// symlinks are followed, never the source's.
std::string resolve_in_base(const Stack& base, const std::string& path) {
  return diff::resolve_parents(path, [&](const std::string& parent) -> std::optional<std::string> {
    View dir;
    const auto entry = find_path(base, parent, dir);
    if (!entry || !S_ISLNK(entry->status.st_mode)) return std::nullopt;
    return read_link(entry->dir, split_path(parent).leaf);
  });
}

/// The stack that a path of the result comes from. A parent of a requested path comes from `both`.
enum class From { base, source, both };

/// The same directory in both stacks.
struct ViewPair {
  View base;
  View source;
};

/// Writes the layer for one of the two stacks, or only counts what that would cost.
class CombinedLayerWriter {
 public:
  CombinedLayerWriter(const diff::PathSet& paths, From under,
                      const std::function<void()>& check_cancelled)
      : paths_(&paths), under_(under), check_cancelled_(&check_cancelled) {}

  /// Whether the layer costs at most `budget` entries. Each 64 KiB of a file counts as one more.
  bool fits(const ViewPair& roots, std::int64_t budget) {
    budget_ = budget;
    fill(roots, "", from_of(""), -1);
    return budget_ >= 0;
  }

  /// Whether `fits` met directories that are too deep to copy, whatever the budget.
  bool is_too_deep() const { return is_too_deep_; }

  void write(const ViewPair& roots, const LayerDraft& layer) {
    budget_ = INT64_MAX;
    copier_.emplace(layer.folder());
    fill(roots, "", from_of(""), layer.tree());
    copier_.reset();
  }

 private:
  From from_of(const std::string& path) const {
    if (paths_->covers(path)) return From::source;
    return paths_->leads_to_one(path) ? From::both : From::base;
  }

  // NOLINTBEGIN(misc-no-recursion): bounded by `kMaxDepth`.
  void fill(const ViewPair& views, const std::string& path, From from, int to) {
    if (from != under_) {
      for (const auto& each : differing_names(views.base, views.source)) {
        if (budget_ < 0) return;
        (*check_cancelled_)();
        const std::string inner = path + "/" + each.first;
        add(views, each.first, inner, from == From::both ? from_of(inner) : from, to);
      }
    }
    const bool is_of_base = from != From::source && views.base.reaches(0);
    if (copier_) copy_attributes((is_of_base ? views.base : views.source).top(), to, path);
  }

  void add(const ViewPair& views, const std::string& name, const std::string& path, From from,
           int to) {
    if (from == under_) return;
    --budget_;
    const auto wanted = (from == From::base ? views.base : views.source).find(name);
    if (from == From::both || is_directory(wanted)) {
      if (views.base.depth() >= kMaxDepth) {
        is_too_deep_ = true;
        budget_ = -1;
        return;
      }
      const Fd dir = copier_ ? make_directory(to, name) : Fd();
      fill({views.base.enter(name), views.source.enter(name)}, path, from, dir.get());
      return;
    }
    const auto below = (under_ == From::base ? views.base : views.source).find(name);
    if (!wanted) {
      if (below && copier_) make_whiteout(to, name);
    } else if (!below || !same_file(below->status, wanted->status)) {
      constexpr std::int64_t kBlocksPerEntry = (std::int64_t{64} << 10U) / S_BLKSIZE;
      budget_ -= wanted->status.st_blocks / kBlocksPerEntry;
      if (copier_) copier_->copy(wanted->dir, name, wanted->status, to);
    }
  }
  // NOLINTEND(misc-no-recursion)

  const diff::PathSet* paths_;
  From under_;
  const std::function<void()>* check_cancelled_;
  std::int64_t budget_ = 0;
  bool is_too_deep_ = false;
  /// The copier is unset while `fits` is counting.
  std::optional<Copier> copier_;
};

/// The budget grows until one writer fits, so counting costs about as much as the cheaper writer.
CombinedLayerWriter& cheaper_of(CombinedLayerWriter& first, CombinedLayerWriter& second,
                                const ViewPair& roots) {
  for (std::int64_t budget = 64; !first.is_too_deep() || !second.is_too_deep(); budget *= 4) {
    for (CombinedLayerWriter* writer : {&first, &second}) {
      if (!writer->is_too_deep() && writer->fits(roots, budget)) return *writer;
    }
  }
  throw Error(ErrorCode::exhausted, "both snapshots have " + std::string(kNestedTooDeep))
      .with_detail(ErrorDetail::nested_too_deep);
}

}  // namespace

void combine_snapshots(const Store& store, const CombineSnapshots& request,
                       const std::function<void()>& check_cancelled) {
  const Stack base = pin_stack(store, request.base);
  const Stack source = pin_stack(store, request.source);
  diff::PathSet paths;
  for (const std::string& given : request.paths) {
    // Paths that neither stack has are left out, so that every parent directory exists in one.
    std::string path = resolve_in_base(base, given);
    if (has_path(base, path) || has_path(source, path)) paths.insert(std::move(path));
  }
  const ViewPair roots{View(base), View(source)};
  CombinedLayerWriter on_source(paths, From::source, check_cancelled);
  CombinedLayerWriter on_base(paths, From::base, check_cancelled);
  CombinedLayerWriter& writer = cheaper_of(on_source, on_base, roots);

  LayerDraft layer(store);
  layer.set_base(&writer == &on_base ? request.base : request.source);
  writer.write(roots, layer);

  const auto record =
      records::from_text<records::SnapshotRecord>(request.record, "the new snapshot");
  Draft snapshot(store, record.id);
  layer.publish(snapshot.path(), kBase);
  seal_layer(store, layer.id());
  if (!add_link(store, snapshot.path(), kOrigin, request.base)) fail_missing_layer(request.base);
  mark_unflushed(store, snapshot.path());
  Snapshots(store).publish(snapshot, record);
}

}  // namespace sandfork::store
