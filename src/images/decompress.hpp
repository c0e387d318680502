#pragma once

#include <archive.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <string>

#include <sandfork/types.hpp>

#include "base/sha256.hpp"

namespace sandfork::images {

/// The bytes of a layer, which may be compressed with gzip or zstd. It checks no checksum: a layer
/// has a digest. What is wrong with it is `invalid_input`.
class Decompressor {
 public:
  explicit Decompressor(Source source);
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  ~Decompressor() = default;

  /// As a `Source`.
  std::size_t read(std::span<char> buffer);
  /// Reads what is left, and returns the digest of the source.
  std::string finish();

 private:
  std::size_t pull();
  void require(la_ssize_t status) const;

  Source source_;
  std::string buffer_;
  /// What `source_` threw, which cannot pass through libarchive.
  std::exception_ptr interruption_;
  Sha256 hash_;
  bool is_empty_ = false;
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_;
};

}  // namespace sandfork::images
