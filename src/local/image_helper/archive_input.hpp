#pragma once

#include <archive.h>

#include <exception>
#include <memory>
#include <string>

#include <sandfork/types.hpp>

#include "base/hash/sha256.hpp"

namespace sandfork::images {

/// A reader of libarchive that is fed from a `Source`, whose bytes it hashes on the way.
class ArchiveInput {
 public:
  explicit ArchiveInput(Source source);
  ArchiveInput(const ArchiveInput&) = delete;
  ArchiveInput& operator=(const ArchiveInput&) = delete;
  ~ArchiveInput() = default;

  archive* get() const { return archive_.get(); }
  /// Once the formats and filters are chosen. Returns libarchive's status.
  int open();
  /// Throws what the source threw, which cannot pass through libarchive.
  void rethrow_interruption() const;
  /// Reads what is left, and returns the digest of the source.
  std::string finish();

 private:
  std::size_t pull();

  Source source_;
  std::string buffer_;
  std::exception_ptr interruption_;
  Sha256 hash_;
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_;
};

}  // namespace sandfork::images
