#include "local/common/store/sizes.hpp"

#include <algorithm>
#include <set>

#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/full_copies.hpp"
#include "local/common/store/layer_view.hpp"

namespace sandfork::store {
namespace {

std::string size_path(const std::string& layer) { return layer_path(layer) + "/bytes"; }

/// Adds up files, each once however many names it has.
class SizeCounter {
 public:
  void add(const Stat& status) {
    // An empty file counts as one block, because it uses up one of a limited number of inodes.
    constexpr std::uint64_t kLeast = 4096;
    if (!S_ISDIR(status.st_mode) && status.st_nlink > 1 && !seen_.insert(status.st_ino).second)
      return;
    bytes_ += std::max(kLeast, static_cast<std::uint64_t>(status.st_blocks) * S_BLKSIZE);
  }
  std::uint64_t bytes() const { return bytes_; }

 private:
  std::uint64_t bytes_ = 0;
  std::set<ino_t> seen_;
};

/// Compares metadata and not inodes, because after a merge an unchanged file may be a copy.
bool looks_the_same(const Stat& a, const Stat& b) {
  if (S_ISDIR(a.st_mode) && S_ISDIR(b.st_mode)) return true;
  return a.st_mode == b.st_mode && a.st_uid == b.st_uid && a.st_gid == b.st_gid &&
         a.st_size == b.st_size && a.st_blocks >= b.st_blocks &&
         a.st_mtim.tv_sec == b.st_mtim.tv_sec && a.st_mtim.tv_nsec == b.st_mtim.tv_nsec;
}

std::uint64_t tree_size(const Pin& layer) {
  SizeCounter counter;
  compare(View(), View({&layer, 1}), [&](const Difference& difference) {
    if (difference.after) counter.add(difference.after->status);
    // Skip what is nested too deep, so that one such tree does not fail the whole measurement.
    return std::ranges::count(difference.path, '/') < std::ptrdiff_t{kMaxDepth};
  });
  return counter.bytes();
}

class UsageCounter {
 public:
  UsageCounter(const Store& store, const std::function<void()>& on_layer)
      : store_(&store), on_layer_(&on_layer) {}

  template <class Record>
  DiskUsage measure_kind() {
    DiskUsage usage{.kind = Record::kKind.folder};
    for (const std::string& id : Catalog<Record>(*store_).ids()) {
      ++usage.count;
      for (const char* link : kLinks) {
        usage.bytes += measure_stack(linked_layer(*store_, Catalog<Record>::path_of(id), link));
      }
    }
    return usage;
  }

  std::uint64_t measure_full_copies() const {
    std::uint64_t bytes = 0;
    for (const std::string& name : list_full_copies(*store_))
      bytes += measure(kCopiesFolder + ("/" + name), name);
    return bytes;
  }

  /// Measures the trash, the drafts, and the layers that no image, snapshot or sandbox has counted.
  DiskUsage measure_trash() {
    DiskUsage usage{.kind = "trash"};
    for (const std::string folder : {"layers", "drafts", "retired", "trash"}) {
      for (const std::string& id : list_folder(*store_, folder)) {
        if (counted_.contains(id)) continue;
        ++usage.count;
        usage.bytes += measure(std::string(folder).append("/").append(id), id);
      }
    }
    return usage;
  }

 private:
  std::uint64_t measure_stack(std::optional<std::string> layer) {
    std::uint64_t bytes = 0;
    for (; layer && counted_.insert(*layer).second;
         layer = linked_layer(*store_, layer_path(*layer))) {
      bytes += measure(layer_path(*layer), *layer);
    }
    return bytes;
  }

  std::uint64_t measure(const std::string& path, const std::string& layer) const {
    (*on_layer_)();
    auto lock = Lock::try_share(store_->fd(), path + "/tree");
    if (!lock) return 0;
    const Pin pin{layer, std::move(*lock)};
    return is_sealed(*store_, layer) ? sealed_size(*store_, pin) : tree_size(pin);
  }

  const Store* store_;
  const std::function<void()>* on_layer_;
  std::set<std::string> counted_;
};

}  // namespace

std::uint64_t sealed_size(const Store& store, const Pin& layer) {
  const std::string path = size_path(layer.layer);
  if (const auto size = parse_number<std::uint64_t>(read_file(store.fd(), path).value_or("")))
    return *size;
  // The cache is opened before the measurement. If the layer changes meanwhile, `forget_size`
  // unlinks the cache, and the outdated size is written to a file that nobody can open.
  const Fd cache = try_open(store.fd(), path, {O_WRONLY | O_CREAT, 0600});
  SizeCounter deltas;
  const std::string folder = layer_path(layer.layer) + "/" + kDeltasFolder + "/";
  for (const std::string& name : list_deltas(store, layer.layer))
    deltas.add(stat_at(store.fd(), folder + name).value_or(Stat{}));
  const std::uint64_t size = tree_size(layer) + deltas.bytes();
  // If the size cannot be cached, it is measured again next time.
  if (cache && layer.lock.is_at(store.fd(), tree_path(layer.layer)))
    succeeds([&] { write_all(cache.get(), std::to_string(size), path); });
  return size;
}

void forget_size(const Store& store, const std::string& layer) {
  remove_if_there(store.fd(), size_path(layer));
}

std::uint64_t size_of_changes(const Store& store, const Stack& origin, const Stack& now) {
  const bool is_top_writable = !is_sealed(store, now.at(0).layer);
  SizeCounter counter;
  compare(View(origin), View(now), [&](const Difference& difference) {
    const auto& [path, name, before, after] = difference;
    if (!after) return false;
    const bool is_copied_up =
        is_top_writable && after->level == 0 && !S_ISDIR(after->status.st_mode);
    if (is_copied_up || !before || !looks_the_same(before->status, after->status))
      counter.add(after->status);
    return true;
  });
  return counter.bytes();
}

std::vector<DiskUsage> measure_store(const Store& store, const std::function<void()>& on_layer) {
  UsageCounter counter(store, on_layer);
  const DiskUsage images = counter.measure_kind<records::ImageRecord>();
  DiskUsage snapshots = counter.measure_kind<records::SnapshotRecord>();
  DiskUsage sandboxes = counter.measure_kind<records::SandboxRecord>();
  (snapshots.count > 0 ? snapshots : sandboxes).bytes += counter.measure_full_copies();
  return {images, snapshots, sandboxes, counter.measure_trash()};
}

}  // namespace sandfork::store
