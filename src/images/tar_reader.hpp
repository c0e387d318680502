#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>

#include <sandfork/types.hpp>

#include "images/sha256.hpp"

namespace sandfork::images {

/// The entries of a tar, which may be compressed. Whatever is wrong with it is `invalid_input`.
class TarReader {
 public:
  struct Block {
    std::int64_t offset;
    std::string_view bytes;
  };

  /// `path` is for messages.
  TarReader(Source source, std::string path);
  TarReader(const TarReader&) = delete;
  TarReader& operator=(const TarReader&) = delete;
  ~TarReader() = default;

  /// Null at the end.
  archive_entry* next_entry();
  /// Of the current entry. What no block covers is a hole.
  std::optional<Block> next_block();

  /// Reads what is left, and returns `sha256:` and the hash of all the bytes.
  std::string finish();

  [[noreturn]] void refuse(const std::string& reason) const;

 private:
  std::size_t pull();
  void require(int status) const;

  Source source_;
  std::string path_;
  std::string buffer_;
  /// What `source_` threw, which cannot pass through libarchive.
  std::exception_ptr interruption_;
  Sha256 hash_;
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_;
};

}  // namespace sandfork::images
