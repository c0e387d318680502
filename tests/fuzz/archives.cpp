// Fuzzes the import of images and exported snapshots. It needs root, to give files their owners.
#include "fuzz.hpp"
#include "local/image_helper/layer_format.hpp"
#include "local/image_helper/oci.hpp"
#include "local/image_helper/snapshot_archive.hpp"
#include "local/image_helper/unpack.hpp"

namespace sandfork::fuzz {
namespace {

Source source_of(std::string_view bytes) {
  return [bytes](std::span<char> buffer) mutable {
    const std::size_t count = bytes.copy(buffer.data(), buffer.size());
    bytes.remove_prefix(count);
    return count;
  };
}

}  // namespace

void try_input(std::string_view input) {
  for (const auto format :
       {ArchiveReader::Format::verified_tar, ArchiveReader::Format::layer_tar}) {
    allowing_errors([&] {
      const Scratch scratch;
      const Fd tree = scratch.open();
      ArchiveReader tar(source_of(input), format);
      images::UnpackTotals totals;
      images::convert_to_overlay(tree.get(), {}, images::unpack(tar, tree.get(), totals));
    });
  }
  allowing_errors([&] { images::ImageConfig::parse(std::string(input)); });
  images::read_snapshot_archive(source_of(input), Scratch().open().get());
}

}  // namespace sandfork::fuzz
