// Writes tars and zstd streams with libarchive.
#pragma once

#include <archive_entry.h>
#include <sys/types.h>

#include <cstdint>
#include <exception>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include <sandfork/types.hpp>

#include "base/sys/fd.hpp"

namespace sandfork {

class ArchiveWriter {
 public:
  enum class Format : std::uint8_t {
    gnu_tar,
    gnu_tar_gzip,
    /// A pax tar whose extended attributes are in the one form that Docker reads.
    layer_tar,
    /// A pax tar in zstd, whose extended attributes are in a form that can hold every name.
    pax_zstd,
    /// A stream of bytes in zstd. It has no entries, so use only `write` and `finish`.
    zstd,
  };
  using Entry = std::unique_ptr<archive_entry, void (*)(archive_entry*)>;

  ArchiveWriter(Sink sink, Format format);
  explicit ArchiveWriter(int file, Format format = Format::gnu_tar);
  ArchiveWriter(const ArchiveWriter&) = delete;
  ArchiveWriter& operator=(const ArchiveWriter&) = delete;
  ~ArchiveWriter() = default;

  /// Returns a header that belongs to root, for the caller to complete and pass to `begin`.
  static Entry new_entry(const std::string& name, mode_t mode, std::int64_t size = 0);
  void begin(const Entry& entry);
  /// Appends to the content of the current entry or stream.
  void write(std::string_view bytes);

  /// Adds a regular file, a symlink or a directory without its entries. It will belong to root.
  void add(const std::string& name, const std::filesystem::path& from);
  void add_bytes(const std::string& name, std::string_view bytes, mode_t mode);
  void finish();

  /// Returns a whole archive that holds one file.
  static std::string of(const std::string& name, std::string_view bytes, mode_t mode,
                        Format format = Format::gnu_tar);

 private:
  void set_format(Format format) const;
  void require(ssize_t result) const;

  Sink sink_;
  /// An exception from the sink is kept here, because it cannot pass through libarchive.
  std::exception_ptr sink_error_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace sandfork
