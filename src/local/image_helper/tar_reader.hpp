#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <cstdint>
#include <optional>
#include <string>

#include <sandfork/types.hpp>

#include "local/image_helper/archive_input.hpp"

namespace sandfork::images {

/// The entries of a tar, which may be compressed. Whatever is wrong with it is `invalid_input`.
class TarReader {
 public:
  struct Block {
    std::int64_t offset;
    std::string_view bytes;
  };

  /// A layer is not compressed, and its digest tells whether it is whole. As in Docker, it needs no
  /// end mark, and what follows one is ignored.
  enum class Kind : std::uint8_t { archive, layer };

  explicit TarReader(Source source, Kind kind = Kind::archive);

  /// Null at the end.
  archive_entry* next_entry();
  /// Of the current entry. What no block covers is a hole.
  std::optional<Block> next_block();

  /// Reads what is left, and returns `sha256:` and the hash of all the bytes.
  std::string finish() { return input_.finish(); }

  [[noreturn]] static void refuse(const std::string& reason);

 private:
  void require(int status) const;

  ArchiveInput input_;
  Kind kind_;
};

}  // namespace sandfork::images
