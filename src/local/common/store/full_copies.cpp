// A full copy is the folder `copies/VERSION.BOOT`. It has a `tree/`, and while its version is the
// newest, a symlink `owner` with the id of the layer that has the delta.
#include "local/common/store/full_copies.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/attributes.hpp"
#include "base/sys/procfs.hpp"
#include "base/sys/remove_tree.hpp"
#include "base/text/strings.hpp"
#include "local/common/store/prune.hpp"

namespace sandfork::store {
namespace {

constexpr const char* kOwner = "owner";

std::string copy_path(const std::string& version) {
  return kCopiesFolder + ("/" + version) + "." + boot_id();
}

/// Moves the tree of a version's copy into the draft, if it is unused. Returns whether it did.
bool take_over(const Store& store, const std::string& version, const Draft& draft) {
  const std::string path = copy_path(version);
  remove_if_there(store.fd(), path + "/" + kOwner);
  const auto unused = Lock::try_acquire(store.fd(), path + "/tree");
  if (!unused) return false;
  const std::string old = "old";
  check(rename_directly(store.fd(), path, draft.fd(), old), "write to the store");
  check(rename_directly(draft.fd(), old + "/tree", draft.fd(), "tree"), "write to the store");
  remove_tree(draft.fd(), old);
  return true;
}

/// Opens the directory of the file at `path` in a copy's tree, and makes it if it is missing. It
/// goes step by step, since the path may be too long for one call.
Fd open_parent(const Draft& draft, const std::string& path) {
  Fd dir = make_dirs(draft.fd(), "tree");
  const auto steps = split(path, '/');
  for (const std::string_view step : std::span(steps).first(steps.size() - 1))
    dir = make_dirs(dir.get(), std::string(step));
  return dir;
}

bool is_wanted(const Store& store, const std::string& path) {
  const auto owner = read_link(store.fd(), path + "/" + kOwner);
  if (!owner || !path.ends_with(boot_id())) return false;
  // The layer is a draft until just after its copies are published.
  return stat_at(store.fd(), "drafts/" + *owner) || stat_at(store.fd(), layer_path(*owner));
}

/// A merge has moved a layer while its deltas were being read.
struct Moved : Error {
  Moved() : Error(ErrorCode::unavailable, "the layers are being merged; try again") {}
};

/// Calls `read` with the trees of a layer, again and again until no merge gets in its way.
template <class Read>
auto with_trees(const Store& store, const std::string& top, const Read& read) {
  constexpr int kAttempts = 16;
  for (int attempt = 1;; ++attempt) {
    try {
      return read(pin_trees(store, top));
    } catch (const Moved&) {
      if (attempt == kAttempts) throw;
    }
  }
}

/// Pins the full copy of a delta that is visible in `trees`, and builds it if it is missing.
Pin pin_full_copy(const Store& store, std::span<const Pin> trees, const BlockDelta& delta,
                  const OnCopied& on_copied) {
  const DeltaHeader& header = delta.header;
  const std::string& layer = trees[delta.level].layer;
  const std::string path = copy_path(header.version) + "/tree";
  std::optional<Lock> only_builder;
  for (;;) {
    if (auto lock = Lock::share(store.fd(), path)) return {layer, std::move(*lock), path};
    if (!only_builder) {
      only_builder.emplace(Lock::acquire(AT_FDCWD, proc_path(delta.file.get())));
      continue;
    }
    const auto stored = find_stored_file(store, trees, header.path);
    if (!stored || !is_current(store, trees)) throw Moved();
    FullCopyDraft copy(store, header.path, *stored, on_copied);
    // The tree is locked before it is published, or maintenance could delete it at once.
    Lock lock = copy.share_tree();
    // If a merge has replaced the delta, another process may have built the same version.
    if (unless_error(ErrorCode::conflict, [&] {
          copy.publish(header.version, "");
          return true;
        })) {
      return {layer, std::move(lock), path};
    }
  }
}

/// Puts the full copy of each delta just below the tree of its layer.
Stack with_full_copies(const Store& store, Stack trees, const std::vector<BlockDelta>& deltas,
                       const OnCopied& on_copied) {
  Stack copies;
  for (const BlockDelta& delta : deltas)
    copies.push_back(pin_full_copy(store, trees, delta, on_copied));
  Stack stack;
  for (std::size_t level = 0; level < trees.size(); ++level) {
    stack.push_back(std::move(trees[level]));
    for (std::size_t index = 0; index < deltas.size(); ++index) {
      if (deltas[index].level == level) stack.push_back(std::move(copies[index]));
    }
  }
  return stack;
}

}  // namespace

FullCopyDraft::FullCopyDraft(const Store& store, const std::string& path, const StoredFile& stored,
                             const OnCopied& on_copied)
    : store_(&store), draft_(store, random_id("copy")), name_(split_path(path).leaf) {
  const bool has_deltas = !stored.deltas.empty();
  const bool is_taken = has_deltas && take_over(store, stored.deltas[0].header.version, draft_);
  parent_ = open_parent(draft_, path);
  file_ = open_at(parent_.get(), name_, {O_RDWR | O_CREAT, 0600});
  if (is_taken) return;
  has_deltas ? stored.rebuild(file(), on_copied)
             : copy_content(stored.base.get(), stat_of(stored.base.get()), file(), path, on_copied);
}

Lock FullCopyDraft::share_tree() const {
  return Lock::share(draft_.fd(), "tree").value();  // NOLINT(*-unchecked-optional-access)
}

void FullCopyDraft::publish(const std::string& version, const std::string& owner) {
  if (!owner.empty()) check(::symlinkat(owner.c_str(), draft_.fd(), kOwner), "write to the store");
  // No program could be started from the file while it is open for writing.
  file_.reset();
  make_dirs(store_->fd(), kCopiesFolder, {.mode = 0700});
  draft_.publish_as(copy_path(version));
}

void FullCopyDraft::move_to(int dir, const std::string& name) const {
  check(rename_directly(parent_.get(), name_, dir, name), "write to the store");
}

void drop_full_copy(const Store& store, const std::string& version) {
  const Draft draft(store, random_id("copy"));
  // The space is freed now, since the caller is about to need it.
  if (take_over(store, version, draft)) remove_tree(draft.fd(), "tree");
}

void move_full_copy(const Store& store, const std::string& version, const std::string& owner) {
  const Fd folder = open_if_exists(store.fd(), copy_path(version));
  const std::string next = random_id(kNext);
  if (!folder || ::symlinkat(owner.c_str(), folder.get(), next.c_str()) < 0) return;
  // The exchange fails if the version is no longer the newest.
  rename_directly(folder.get(), next, folder.get(), kOwner, RENAME_EXCHANGE);
  remove_if_there(folder.get(), next);
}

std::vector<std::string> list_full_copies(const Store& store) {
  return list_if_there(store, kCopiesFolder);
}

void sweep_full_copies(const Store& store) {
  for (const std::string& name : list_full_copies(store)) {
    const std::string path = kCopiesFolder + ("/" + name);
    if (is_wanted(store, path)) continue;
    // After a power cut, a copy may have no tree.
    const auto unused = Lock::try_acquire(store.fd(), path + "/tree");
    if (!unused && stat_at(store.fd(), path + "/tree")) continue;
    discard(store, path, random_id("copy"));
  }
}

Stack pin_stack(const Store& store, const std::string& top, const StackOptions& options) {
  return with_trees(store, top, [&](Stack trees) {
    if (!options.is_for_mount) {
      for (Pin& pin : trees) keep_whole(store, pin);
      if (!trees[0].kept_whole || is_pruned(store, top))
        fail(ErrorCode::not_found, "the snapshot has just been deleted");
    }
    std::vector<BlockDelta> deltas = visible_deltas(store, trees);
    if (!is_current(store, trees)) throw Moved();
    std::erase_if(deltas, [&](const BlockDelta& delta) {
      return !options.within.empty() && !is_within("/" + delta.header.path, options.within);
    });
    return with_full_copies(store, std::move(trees), deltas, options.on_copied);
  });
}

std::optional<OpenVersion> open_version(const Store& store, const std::string& top,
                                        const std::string& path, const OnCopied& on_copied) {
  return with_trees(store, top, [&](const Stack& trees) -> std::optional<OpenVersion> {
    auto stored = find_stored_file(store, trees, path);
    if (!is_current(store, trees)) throw Moved();
    if (!stored) return std::nullopt;
    if (stored->deltas.empty()) {
      Fd content = duplicate(stored->base.get());
      return OpenVersion{std::move(*stored), std::move(content)};
    }
    Pin copy = pin_full_copy(store, trees, stored->deltas[0], on_copied);
    auto in_copy = find_stored_file(store, {&copy, 1}, path);
    if (!in_copy) fail(ErrorCode::damaged, "the store's copy of " + quote(path) + " is missing");
    return OpenVersion{std::move(*stored), std::move(in_copy->base), std::move(copy)};
  });
}

}  // namespace sandfork::store
