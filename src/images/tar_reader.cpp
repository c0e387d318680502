#include "images/tar_reader.hpp"

#include <utility>

#include "base/errors.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace sandfork::images {

TarReader::TarReader(Source source, Kind kind)
    : source_(std::move(source)),
      kind_(kind),
      buffer_(kChunkSize, '\0'),
      archive_(archive_read_new(), &archive_read_free) {
  require(archive_read_support_format_tar(archive_.get()));
  if (kind == Kind::layer) {
    require(archive_read_support_format_empty(archive_.get()));
  } else {
    for (const auto enable : {archive_read_support_filter_bzip2, archive_read_support_filter_xz,
                              archive_read_support_filter_zstd}) {
      require(enable(archive_.get()));
    }
    // libarchive's own gzip ignores the checksum. And no format's is checked unless we read to the
    // end.
    require(
        archive_read_support_filter_program_signature(archive_.get(), "gzip -dq", "\x1f\x8b", 2));
    require(archive_read_set_options(archive_.get(), "read_concatenated_archives"));
  }
  const auto read = [](archive*, void* data, const void** bytes) -> la_ssize_t {
    auto* self = static_cast<TarReader*>(data);
    try {
      *bytes = self->buffer_.data();
      return static_cast<la_ssize_t>(self->pull());
    } catch (...) {
      self->interruption_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  if (archive_read_open(archive_.get(), this, nullptr, read, nullptr) != ARCHIVE_OK) {
    if (interruption_) std::rethrow_exception(interruption_);
    refuse("it is not a tar archive");
  }
}

std::size_t TarReader::pull() {
  const std::size_t count = source_(buffer_);
  hash_.add({buffer_.data(), count});
  return count;
}

void TarReader::refuse(const std::string& reason) { fail(ErrorCode::invalid_input, reason); }

void TarReader::require(int status) const {
  if (interruption_) std::rethrow_exception(interruption_);
  if (status == ARCHIVE_OK || status == ARCHIVE_EOF) return;
  // A name that is not ASCII cannot be converted to the C locale, and keeps its bytes, as we want.
  if (status == ARCHIVE_WARN && archive_errno(archive_.get()) == EILSEQ) return;
  const char* reason = archive_error_string(archive_.get());
  refuse(printable(reason != nullptr ? reason : "it is damaged"));
}

archive_entry* TarReader::next_entry() {
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(archive_.get(), &entry);
  require(status);
  if (status != ARCHIVE_EOF) return entry;
  if (kind_ == Kind::layer) return nullptr;
  constexpr la_int64_t kEndMark = 512;
  if (archive_filter_bytes(archive_.get(), 0) - archive_read_header_position(archive_.get()) <
      kEndMark) {
    refuse("it is cut off");
  }
  return nullptr;
}

std::optional<TarReader::Block> TarReader::next_block() {
  const void* bytes = nullptr;
  std::size_t size = 0;
  la_int64_t offset = 0;
  const int status = archive_read_data_block(archive_.get(), &bytes, &size, &offset);
  require(status);
  if (status == ARCHIVE_EOF) return std::nullopt;
  return Block{offset, {static_cast<const char*>(bytes), size}};
}

std::string TarReader::finish() {
  while (pull() > 0) {
  }
  return hash_.finish();
}

}  // namespace sandfork::images
