#include "local/snapshotter/file_versions.hpp"

#include <unistd.h>

#include <atomic>
#include <set>

#include "base/errors.hpp"
#include "base/ids.hpp"

namespace sandfork::snapshotter {
namespace {

/// Each file that has a delta adds a tree to every mount, and the kernel takes only 500.
constexpr std::size_t kMaxFilesWithDeltas = 64;

/// A file is stored whole again once its deltas have grown to this size. That bounds the time to
/// rebuild a version, and the space that the deltas of deleted snapshots hold.
off_t max_delta_bytes(off_t file_size) { return file_size / 4; }

/// Returns the ranges to write, so that `old` has the first `size` bytes of `source`. Returns
/// nothing as soon as they are known to have more than `limit` bytes.
std::optional<ByteRanges> find_changes(int source, off_t size, int old, off_t limit,
                                       const Workers& workers) {
  const off_t old_size = stat_of(old).st_size;
  const off_t common = size <= old_size ? size : old_size - (old_size % kBlockSize);
  // A piece is long, because finding a file's holes can take time for all the data after it.
  const off_t piece = std::max(off_t{1} << 20U, common / 256 / kBlockSize * kBlockSize);
  std::vector<ByteRanges> pieces(static_cast<std::size_t>((common + piece - 1) / piece));
  std::atomic<off_t> total = size - common;
  workers.run(pieces.size(), cost_of(common), [&](std::size_t index) {
    if (total > limit) return;
    const off_t start = static_cast<off_t>(index) * piece;
    pieces[index] = differing_blocks(source, old, {start, std::min(start + piece, common)});
    total += total_size(pieces[index]);
  });
  if (total > limit) return std::nullopt;
  ByteRanges changes{{common, size}};
  for (const ByteRanges& each : pieces) changes.insert(changes.end(), each.begin(), each.end());
  return normalized(std::move(changes), size);
}

void apply_changes(int source, off_t size, const ByteRanges& changes, int copy,
                   const std::string& name) {
  check(::ftruncate(copy, size), "copy", name);
  copy_ranges(source, changes, copy, name);
  replace_attributes(source, copy, name);
}

bool looks_the_same(int source, int old, const File& file) {
  const FileAttributes now = FileAttributes::of(source, file.links[0].name());
  const FileAttributes before = FileAttributes::of(old, file.links[0].name());
  return now == before && now.status.st_size == before.status.st_size &&
         before.status.st_nlink == file.links.size();
}

}  // namespace

ByteRanges update_copy(int source, int copy, const std::string& name, const Workers& workers) {
  const off_t size = stat_of(source).st_size;
  ByteRanges changes = find_changes(source, size, copy, size, workers).value_or(ByteRanges());
  apply_changes(source, size, changes, copy, name);
  return changes;
}

bool FileVersions::has_room_for(const std::string& path) const {
  std::set<std::string> names{store::delta_name(path)};
  for (const store::Pin& tree : store::pin_trees(*store_, base_)) {
    for (std::string& name : store::list_deltas(*store_, tree.layer)) names.insert(std::move(name));
  }
  for (const auto& [entry, delta] : deltas_)
    names.insert(store::delta_name(delta.link.parent->path_of(delta.link.name())));
  return names.size() <= kMaxFilesWithDeltas;
}

FileVersions::Outcome FileVersions::update(const File& file, int source, bool may_store) {
  const Link& link = file.links[0];
  if (const auto found = deltas_.find(&link.entry->second); found != deltas_.end()) {
    Delta& delta = found->second;
    if (!may_store) return Outcome::needs_whole_copy;
    const ByteRanges more = update_copy(source, delta.copy->file(), link.name(), *workers_);
    delta.changed.insert(delta.changed.end(), more.begin(), more.end());
    return Outcome::stored;
  }

  const std::string path = link.parent->path_of(link.name());
  std::optional<store::OpenVersion> old = store::open_version(*store_, base_, path, on_copied_);
  if (!old) return Outcome::needs_whole_copy;
  may_store = may_store && has_room_for(path);
  const off_t size = stat_of(source).st_size;
  const bool may_be_unchanged = looks_the_same(source, old->content.get(), file);
  auto changes = may_store || may_be_unchanged
                     ? find_changes(source, size, old->content.get(),
                                    may_store ? max_delta_bytes(size) : 0, *workers_)
                     : std::nullopt;
  if (changes && changes->empty() && may_be_unchanged) return Outcome::unchanged;

  old->content.reset();
  old->full_copy.reset();  // Only a copy that is not in use can be taken over or dropped.
  const store::StoredFile& stored = old->stored;
  if (!changes || !may_store) {
    if (!stored.deltas.empty()) store::drop_full_copy(*store_, stored.deltas[0].header.version);
    return Outcome::needs_whole_copy;
  }
  Delta delta{link, nullptr, std::move(*changes), 0};
  for (const store::BlockDelta& below : stored.deltas)
    delta.bytes_below += total_size(below.header.ranges);
  workers_->run(1, cost_of(size), [&](std::size_t) {
    delta.copy = std::make_unique<store::FullCopyDraft>(*store_, path, stored, on_copied_);
    apply_changes(source, size, delta.changed, delta.copy->file(), link.name());
  });
  deltas_.emplace(&link.entry->second, std::move(delta));
  return Outcome::stored;
}

void FileVersions::write(const store::LayerDraft& layer) {
  for (auto& [entry, delta] : deltas_) {
    const auto& [link, copy, changed, bytes_below] = delta;
    const off_t size = stat_of(copy->file()).st_size;
    const store::DeltaHeader header{.version = random_id("version"),
                                    .path = link.parent->path_of(link.name()),
                                    .size = size,
                                    .ranges = normalized(changed, size)};
    if (bytes_below + total_size(header.ranges) > max_delta_bytes(size)) {
      copy->move_to(link.parent->open_below(layer.tree()).get(), link.name());
    } else {
      store::write_delta(layer.folder(), header, copy->file());
      copy->publish(header.version, layer.id());
    }
  }
}

}  // namespace sandfork::snapshotter
