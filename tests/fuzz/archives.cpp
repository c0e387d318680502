// Images and exported snapshots. It needs root, to give files their owners.
#include "fuzz.hpp"
#include "images/snapshot_archive.hpp"
#include "images/unpack.hpp"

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
  allowing_errors([&] {
    images::TarReader tar(source_of(input), "input");
    images::unpack(tar, Scratch().open().get());
  });
  images::read_snapshot_archive(source_of(input), "input", Scratch().open().get());
}

}  // namespace sandfork::fuzz
