#pragma once

#include <archive.h>

#include <cstdint>
#include <string>

#include <sandfork/types.hpp>

#include "local/image_helper/archive_input.hpp"

namespace sandfork::images {

/// The bytes of a layer, which may be compressed with gzip or zstd. It checks no checksum: a layer
/// has a digest. What is wrong with it is `invalid_input`.
class Decompressor {
 public:
  explicit Decompressor(Source source);

  /// As a `Source`.
  std::size_t read(std::span<char> buffer);
  /// Reads what is left, and returns the digest of the source.
  std::string finish() { return input_.finish(); }

 private:
  void require(la_ssize_t status) const;

  ArchiveInput input_;
  bool is_empty_ = false;
};

}  // namespace sandfork::images
