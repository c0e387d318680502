#include "local/image_helper/snapshot_archive.hpp"

#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "local/image_helper/layer_format.hpp"
#include "local/image_helper/pack.hpp"
#include "local/image_helper/unpack.hpp"

namespace sandfork::images {
namespace {

using namespace std::string_view_literals;

constexpr const char* kRecordName = "sandfork-snapshot.json";
constexpr const char* kChangesName = "sandfork-changes.json";
/// The header of a zstd skippable frame, which includes the length of the digest that follows.
constexpr std::string_view kTrailerHead = "\x50\x2a\x4d\x18\x47\0\0\0"sv;
constexpr std::size_t kTrailerSize = kTrailerHead.size() + 0x47;

/// Passes on all of a source but its trailer, which is in `held` at the end.
Source without_trailer(const Source& source, std::string& held) {
  return [&](std::span<char> buffer) {
    while (held.size() <= kTrailerSize) {
      const std::size_t count = source(buffer);
      if (count == 0) return count;
      held.append(buffer.data(), count);
    }
    const std::size_t count = held.copy(buffer.data(), held.size() - kTrailerSize);
    held.erase(0, count);
    return count;
  };
}

records::SnapshotRecord read_record(ArchiveReader& tar, std::string_view wanted) {
  constexpr la_int64_t kLongest = la_int64_t{16} << 20U;
  archive_entry* entry = tar.next_entry();
  const char* name = entry != nullptr ? archive_entry_pathname(entry) : nullptr;
  if (name != nullptr && name != wanted && name == std::string_view(kChangesName))
    fail_input(
        "it holds only the changes since another snapshot, and needs `onto` to name that one");
  if (name == nullptr || name != wanted || archive_entry_size(entry) > kLongest) {
    fail_input("it is not an exported snapshot; `sandfork image import` takes images");
  }
  std::string text;
  while (const auto block = tar.next_block()) text += block->bytes;
  auto record = records::from_text<records::SnapshotRecord>(text, "the exported snapshot");
  const records::Settings& settings = record.settings;
  CreateOptions options = records::to_options(settings);
  options.name = record.name;
  validated(options);
  validate_stored_env(settings.image_env);
  validate_reference("sandbox", record.source);
  return record;
}

}  // namespace

void write_snapshot_archive(const records::SnapshotRecord& record, const store::View& root,
                            const store::View* since, const Sink& sink) {
  Sha256 hash;
  Packer packer(
      [&](std::string_view bytes) {
        hash.add(bytes);
        sink(bytes);
      },
      Packer::Kind::archive);
  packer.add_text(since != nullptr ? kChangesName : kRecordName, records::to_text(record));
  since != nullptr ? packer.add_changes(*since, root) : packer.add_tree(root);
  packer.finish();
  sink(std::string(kTrailerHead) + hash.finish());
}

records::SnapshotRecord read_snapshot_archive(const Source& source, int root,
                                              const store::View* onto) {
  std::string trailer;
  HashingSource file(without_trailer(source, trailer));
  ArchiveReader tar(std::ref(file), ArchiveReader::Format::verified_tar);
  records::SnapshotRecord record = read_record(tar, onto != nullptr ? kChangesName : kRecordName);
  UnpackTotals totals;
  const std::set<ino_t> described = unpack(tar, root, totals);
  const std::string expected = std::string(kTrailerHead) + file.finish();
  if (trailer != expected) fail_input("it is damaged or cut off: its checksum does not match");
  if (onto != nullptr) convert_to_overlay(root, *onto, described);
  return record;
}

}  // namespace sandfork::images
