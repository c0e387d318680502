// One new layer does it, and it can stand on either stack. On the source, it undoes what differs
// outside the paths. On the base, it copies what differs inside them. We take the cheaper of the
// two, so neither a large workspace nor a large change elsewhere costs anything by itself.
#include "local/store_helper/graft.hpp"

#include "base/errors.hpp"
#include "base/sys/attributes.hpp"
#include "base/text/strings.hpp"
#include "diff/paths.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/copier.hpp"
#include "local/common/store/durability.hpp"
#include "local/common/store/layers.hpp"
#include "local/common/store/view.hpp"

namespace sandfork::store {
namespace {

bool is_directory(const std::optional<View::Entry>& entry) {
  return entry && S_ISDIR(entry->status.st_mode);
}

/// Follows no symlink. `path` is not the root.
std::optional<View::Entry> find_path(const Stack& stack, const std::string& path, View& parent) {
  const std::size_t slash = path.rfind('/');
  parent = View(stack).enter_path(path.substr(0, slash));
  return parent.find(path.substr(slash + 1));
}

bool has_path(const Stack& stack, const std::string& path) {
  View parent;
  return path.empty() || find_path(stack, path, parent);
}

/// The base's own symlinks say what a path means, as `/bin` does in `/bin/tool`. The source's are
/// never followed.
std::string resolve_in_base(const Stack& base, const std::string& path) {
  return diff::resolve_parents(path, [&](const std::string& parent) -> std::optional<std::string> {
    View dir;
    const auto entry = find_path(base, parent, dir);
    if (!entry || !S_ISLNK(entry->status.st_mode)) return std::nullopt;
    return read_link(entry->dir, split_path(parent).leaf);
  });
}

/// Where a path of the result comes from. A directory on the way to a carried path is `both`.
enum class From { base, source, both };

/// The same directory in both stacks.
struct Views {
  View base;
  View source;
};

/// Writes the layer for one of the two stacks, or only counts what that would cost.
class LayerWriter {
 public:
  /// The budget is in entries, and each 64 KiB of a file counts as one more.
  LayerWriter(const diff::PathSet& paths, From under, const std::function<void()>& require_wanted)
      : paths_(&paths), under_(under), require_wanted_(&require_wanted) {}

  bool fits(const Views& roots, std::int64_t budget) {
    budget_ = budget;
    fill(roots, "", from_of(""), -1);
    return budget_ >= 0;
  }

  /// Whether `fits` met directories that are too deep to copy, whatever the budget.
  bool is_too_deep() const { return is_too_deep_; }

  void write(const Views& roots, const LayerDraft& layer) {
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
  void fill(const Views& views, const std::string& path, From from, int to) {
    if (from != under_) {
      for (const auto& each : differing_names(views.base, views.source)) {
        if (budget_ < 0) return;
        (*require_wanted_)();
        const std::string inner = path + "/" + each.first;
        add(views, each.first, inner, from == From::both ? from_of(inner) : from, to);
      }
    }
    const bool is_of_base = from != From::source && views.base.reaches(0);
    if (copier_) copy_attributes((is_of_base ? views.base : views.source).top(), to, path);
  }

  void add(const Views& views, const std::string& name, const std::string& path, From from,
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
  const std::function<void()>* require_wanted_;
  std::int64_t budget_ = 0;
  bool is_too_deep_ = false;
  /// Unset while it only counts.
  std::optional<Copier> copier_;
};

/// The budget grows until one of them fits, so counting costs no more than the cheaper one does.
LayerWriter& cheaper_of(LayerWriter& first, LayerWriter& second, const Views& roots) {
  for (std::int64_t budget = 64; !first.is_too_deep() || !second.is_too_deep(); budget *= 4) {
    for (LayerWriter* writer : {&first, &second}) {
      if (!writer->is_too_deep() && writer->fits(roots, budget)) return *writer;
    }
  }
  fail(ErrorCode::exhausted, "both snapshots have " + std::string(kNestedTooDeep));
}

}  // namespace

void graft(const Store& store, const Graft& request, const std::function<void()>& require_wanted) {
  const Stack base = pin_stack(store, request.base);
  const Stack source = pin_stack(store, request.source);
  diff::PathSet paths;
  for (const std::string& given : request.paths) {
    // With a path that neither has left out, each directory on the way to a path is in one of them.
    std::string path = resolve_in_base(base, given);
    if (has_path(base, path) || has_path(source, path)) paths.insert(std::move(path));
  }
  const Views roots{View(base), View(source)};
  LayerWriter on_source(paths, From::source, require_wanted);
  LayerWriter on_base(paths, From::base, require_wanted);
  LayerWriter& writer = cheaper_of(on_source, on_base, roots);

  LayerDraft layer(store);
  layer.stand_on(&writer == &on_base ? request.base : request.source);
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
