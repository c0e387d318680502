// A delta's file has the length of its header as four bytes, then the header, and from the next
// block on the bytes of its ranges, one after another.
#include "local/common/store/block_deltas.hpp"

#include <unistd.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/ipc/wire.hpp"
#include "base/sys/attributes.hpp"
#include "local/common/store/layer_view.hpp"

namespace sandfork::store {
namespace {

std::string encode_header(const DeltaHeader& header) {
  std::string bytes;
  wire::Encoder(bytes).put(std::string_view(wire::encode(header)));
  return bytes;
}

/// Returns where each range starts in the delta's file, and last where that file ends.
std::vector<off_t> offsets_in_delta(const DeltaHeader& header) {
  std::vector<off_t> offsets{((std::ssize(encode_header(header)) / kBlockSize) + 1) * kBlockSize};
  for (const ByteRange& range : header.ranges) offsets.push_back(offsets.back() + range.size());
  return offsets;
}

DeltaHeader read_header(int file) {
  const auto size = stat_of(file).st_size;
  const auto read = [&](std::size_t count) {
    if (std::cmp_greater(count, size)) wire::fail_malformed();
    std::string bytes(count, '\0');
    bytes.resize(read_some(file, bytes, "a block delta"));
    return bytes;
  };
  const auto length = wire::Decoder(read(sizeof(std::uint32_t))).next<std::uint32_t>();
  auto header = wire::decode<DeltaHeader>(read(length));
  if (header.format != DeltaHeader().format || offsets_in_delta(header).back() != size)
    wire::fail_malformed();
  return header;
}

Fd create_delta(int layer_folder, const DeltaHeader& header) {
  const Fd folder = make_dirs(layer_folder, kDeltasFolder, {.mode = 0700});
  Fd file = open_at(folder.get(), delta_name(header.path), {O_WRONLY | O_CREAT | O_EXCL, 0600});
  write_all(file.get(), encode_header(header), header.path);
  check(::ftruncate(file.get(), offsets_in_delta(header).back()), "copy", header.path);
  return file;
}

/// Copies a delta's bytes below `size` to `to`. `place` turns an offset in the version into one in
/// `to`.
void copy_out_of(const BlockDelta& delta, off_t size, int to,
                 const std::function<off_t(off_t)>& place) {
  const std::vector<off_t> offsets = offsets_in_delta(delta.header);
  ByteRanges sources;
  std::vector<off_t> targets;
  for (const ByteRange& range : normalized(delta.header.ranges, size)) {
    sources.push_back({offsets[sources.size()], offsets[sources.size()] + range.size()});
    targets.push_back(place(range.start));
  }
  copy_ranges(delta.file.get(), sources, to, delta.header.path, targets);
}

}  // namespace

std::string delta_name(const std::string& path) { return std::to_string(stable_hash(path)); }

std::vector<std::string> list_deltas(const Store& store, const std::string& layer) {
  return list_if_there(store, layer_path(layer) + "/" + kDeltasFolder);
}

bool has_deltas(const Store& store, const std::string& top) {
  for (std::optional layer = top; layer; layer = linked_layer(store, layer_path(*layer))) {
    if (!list_deltas(store, *layer).empty()) return true;
  }
  return false;
}

std::optional<BlockDelta> open_delta(const Store& store, const std::string& layer,
                                     const std::string& name) {
  Fd file = open_if_exists(store.fd(), layer_path(layer) + "/" + kDeltasFolder + "/" + name,
                           {.flags = O_RDONLY | O_NOATIME});
  if (!file) return std::nullopt;
  DeltaHeader header;
  if (!succeeds([&] { header = read_header(file.get()); }))
    fail(ErrorCode::damaged, "a large file of the layer " + layer + " is damaged");
  return BlockDelta{std::move(header), std::move(file)};
}

void write_delta(int layer_folder, const DeltaHeader& header, int source) {
  const Fd file = create_delta(layer_folder, header);
  copy_ranges(source, header.ranges, file.get(), header.path, offsets_in_delta(header));
  copy_attributes(source, file.get(), header.path);
}

void StoredFile::rebuild(int to, const OnCopied& on_copied) const {
  const auto& [header, newest, level_of_newest] = deltas.at(0);
  copy_content(base.get(), stat_of(base.get()), to, header.path, on_copied);
  // A delta that makes the file longer holds all of the new part, so only the last size matters.
  check(::ftruncate(to, header.size), "copy", header.path);
  for (const BlockDelta& delta : std::views::reverse(deltas))
    copy_out_of(delta, header.size, to, std::identity());
  copy_attributes(newest.get(), to, header.path);
}

std::optional<StoredFile> find_stored_file(const Store& store, std::span<const Pin> trees,
                                           const std::string& path, std::size_t limit) {
  const auto [parent, name] = split_path("/" + path);
  const View directory = View(trees).enter_path(parent);
  const auto entry = directory.find(name);
  if (!entry || !S_ISREG(entry->status.st_mode)) return std::nullopt;
  StoredFile stored{open_entry(entry->dir, name), entry->level};
  for (std::size_t level = 0; level < entry->level && stored.deltas.size() < limit; ++level) {
    auto delta = open_delta(store, trees[level].layer, delta_name(path));
    if (!delta || delta->header.path != path) continue;
    delta->level = level;
    stored.deltas.push_back(std::move(*delta));
  }
  return stored;
}

std::vector<BlockDelta> visible_deltas(const Store& store, std::span<const Pin> trees) {
  std::vector<BlockDelta> visible;
  std::set<std::string> seen;
  for (const Pin& tree : trees) {
    for (const std::string& name : list_deltas(store, tree.layer)) {
      if (!seen.insert(name).second) continue;
      const auto delta = open_delta(store, tree.layer, name);
      auto stored = delta ? find_stored_file(store, trees, delta->header.path, 1) : std::nullopt;
      if (stored && !stored->deltas.empty()) visible.push_back(std::move(stored->deltas[0]));
    }
  }
  return visible;
}

void combine_deltas(int layer_folder, std::span<const BlockDelta> deltas) {
  DeltaHeader header = deltas[0].header;
  for (const BlockDelta& older : deltas.subspan(1))
    std::ranges::copy(older.header.ranges, std::back_inserter(header.ranges));
  header.ranges = normalized(std::move(header.ranges), header.size);
  const std::vector<off_t> offsets = offsets_in_delta(header);
  const auto place = [&](off_t offset) {
    const auto range = std::ranges::upper_bound(header.ranges, offset, {}, &ByteRange::end);
    return offsets[static_cast<std::size_t>(range - header.ranges.begin())] + offset - range->start;
  };
  const Fd file = create_delta(layer_folder, header);
  for (const BlockDelta& delta : std::views::reverse(deltas))
    copy_out_of(delta, header.size, file.get(), place);
  copy_attributes(deltas[0].file.get(), file.get(), header.path);
}

}  // namespace sandfork::store
