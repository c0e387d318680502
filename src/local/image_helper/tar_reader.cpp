#include "local/image_helper/tar_reader.hpp"

#include <utility>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::images {

TarReader::TarReader(Source source, Kind kind) : input_(std::move(source)), kind_(kind) {
  require(archive_read_support_format_tar(input_.get()));
  if (kind == Kind::layer) {
    require(archive_read_support_format_empty(input_.get()));
  } else {
    for (const auto enable : {archive_read_support_filter_bzip2, archive_read_support_filter_xz,
                              archive_read_support_filter_zstd}) {
      require(enable(input_.get()));
    }
    // libarchive's own gzip ignores the checksum. And no format's is checked unless we read to the
    // end.
    require(archive_read_support_filter_program_signature(input_.get(), "gzip -dq", "\x1f\x8b", 2));
    require(archive_read_set_options(input_.get(), "read_concatenated_archives"));
  }
  if (input_.open() != ARCHIVE_OK) {
    input_.rethrow_interruption();
    refuse("it is not a tar archive");
  }
}

void TarReader::refuse(const std::string& reason) { fail(ErrorCode::invalid_input, reason); }

void TarReader::require(int status) const {
  input_.rethrow_interruption();
  if (status == ARCHIVE_OK || status == ARCHIVE_EOF) return;
  // A name that is not ASCII cannot be converted to the C locale, and keeps its bytes, as we want.
  if (status == ARCHIVE_WARN && archive_errno(input_.get()) == EILSEQ) return;
  const char* reason = archive_error_string(input_.get());
  refuse(printable(reason != nullptr ? reason : "it is damaged"));
}

archive_entry* TarReader::next_entry() {
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(input_.get(), &entry);
  require(status);
  if (status != ARCHIVE_EOF) return entry;
  if (kind_ == Kind::layer) return nullptr;
  constexpr la_int64_t kEndMark = 512;
  if (archive_filter_bytes(input_.get(), 0) - archive_read_header_position(input_.get()) <
      kEndMark) {
    refuse("it is cut off");
  }
  return nullptr;
}

std::optional<TarReader::Block> TarReader::next_block() {
  const void* bytes = nullptr;
  std::size_t size = 0;
  la_int64_t offset = 0;
  const int status = archive_read_data_block(input_.get(), &bytes, &size, &offset);
  require(status);
  if (status == ARCHIVE_EOF) return std::nullopt;
  return Block{offset, {static_cast<const char*>(bytes), size}};
}

}  // namespace sandfork::images
