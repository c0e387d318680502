#include "images/decompress.hpp"

#include "base/errors.hpp"
#include "base/fd.hpp"
#include "base/text.hpp"

namespace sandfork::images {

Decompressor::Decompressor(Source source)
    : source_(std::move(source)),
      buffer_(kChunkSize, '\0'),
      archive_(archive_read_new(), &archive_read_free) {
  for (const auto enable : {archive_read_support_format_raw, archive_read_support_format_empty,
                            archive_read_support_filter_gzip, archive_read_support_filter_zstd}) {
    require(enable(archive_.get()));
  }
  const auto give = [](archive*, void* data, const void** bytes) -> la_ssize_t {
    auto* self = static_cast<Decompressor*>(data);
    try {
      *bytes = self->buffer_.data();
      return static_cast<la_ssize_t>(self->pull());
    } catch (...) {
      self->interruption_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  require(archive_read_open(archive_.get(), this, nullptr, give, nullptr));
  archive_entry* only = nullptr;
  const int status = archive_read_next_header(archive_.get(), &only);
  require(status);
  is_empty_ = status == ARCHIVE_EOF;
}

void Decompressor::require(la_ssize_t status) const {
  if (interruption_) std::rethrow_exception(interruption_);
  if (status >= 0) return;
  const char* reason = archive_error_string(archive_.get());
  fail(ErrorCode::invalid_input,
       "a layer is damaged: " + printable(reason != nullptr ? reason : "it is cut off"));
}

std::size_t Decompressor::pull() {
  const std::size_t count = source_(buffer_);
  hash_.add({buffer_.data(), count});
  return count;
}

std::size_t Decompressor::read(std::span<char> buffer) {
  const la_ssize_t count =
      is_empty_ ? 0 : archive_read_data(archive_.get(), buffer.data(), buffer.size());
  require(count);
  return static_cast<std::size_t>(count);
}

std::string Decompressor::finish() {
  while (pull() > 0) {
  }
  return hash_.finish();
}

}  // namespace sandfork::images
