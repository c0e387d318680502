// Reads tars, zips and compressed streams with libarchive. The input is not trusted, so each caller
// names the format that it expects, and no other parser is enabled.
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include <cstdint>
#include <exception>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include <sandfork/error.hpp>
#include <sandfork/types.hpp>

namespace sandfork {

class ArchiveReader {
 public:
  enum class Format : std::uint8_t {
    /// A tar that is not compressed.
    plain_tar,
    /// A tar that may be in gzip, bzip2, xz or zstd. Its checksums and its end mark are verified.
    verified_tar,
    /// The plain tar of an OCI layer, which the caller verifies by its digest. As in Docker, it may
    /// be empty or lack an end mark, and whatever follows an end mark is ignored.
    layer_tar,
    /// A tar that may be in gzip, or a zip. A zip has file modes only if the input is a descriptor.
    package,
    /// A stream of bytes that may be in gzip. It has no entries, so use only `read`.
    gzip,
    /// A stream of bytes that may be empty, or in gzip or zstd. No checksum is verified.
    gzip_or_zstd,
  };

  /// A stream, a file's descriptor or bytes in memory. The last two must outlive the reader.
  using Input = std::variant<Source, int, std::string_view>;

  struct Block {
    std::int64_t offset;
    std::string_view bytes;
  };

  /// Bad input fails with `code`, here or in a later call, and the message starts with `prefix`.
  ArchiveReader(Input input, Format format, std::string prefix = "",
                ErrorCode code = ErrorCode::invalid_input);
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;
  ~ArchiveReader() = default;

  /// Moves to the next entry and returns it, or null at the end.
  archive_entry* next_entry();
  /// Moves to the next entry and returns its name. Fails unless the entry is a regular file without
  /// holes, whose name is relative and has no `.` or `..`.
  std::optional<std::filesystem::path> next_plain_file();

  /// Reads from the current entry or stream. Returns 0 at its end.
  std::size_t read(std::span<char> buffer);
  /// Returns the current entry's next data without copying it. What no block covers is a hole.
  std::optional<Block> next_block();
  /// Writes the current entry to a file, and makes the directories above that file.
  void save_as(const std::filesystem::path& path);

 private:
  void enable_format() const;
  int open();
  la_ssize_t require(la_ssize_t status) const;

  Input input_;
  Format format_;
  std::string prefix_;
  ErrorCode code_;
  std::string buffer_;
  bool is_empty_stream_ = false;
  /// An exception from the source is kept here, because it cannot pass through libarchive.
  std::exception_ptr source_error_;
  std::unique_ptr<archive, int (*)(archive*)> archive_{archive_read_new(), archive_read_free};
};

}  // namespace sandfork
