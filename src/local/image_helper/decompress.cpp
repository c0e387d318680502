#include "local/image_helper/decompress.hpp"

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::images {

Decompressor::Decompressor(Source source) : input_(std::move(source)) {
  for (const auto enable : {archive_read_support_format_raw, archive_read_support_format_empty,
                            archive_read_support_filter_gzip, archive_read_support_filter_zstd}) {
    require(enable(input_.get()));
  }
  require(input_.open());
  archive_entry* only = nullptr;
  const int status = archive_read_next_header(input_.get(), &only);
  require(status);
  is_empty_ = status == ARCHIVE_EOF;
}

void Decompressor::require(la_ssize_t status) const {
  input_.rethrow_interruption();
  if (status >= 0) return;
  const char* reason = archive_error_string(input_.get());
  fail(ErrorCode::invalid_input,
       "a layer is damaged: " + printable(reason != nullptr ? reason : "it is cut off"));
}

std::size_t Decompressor::read(std::span<char> buffer) {
  const la_ssize_t count =
      is_empty_ ? 0 : archive_read_data(input_.get(), buffer.data(), buffer.size());
  require(count);
  return static_cast<std::size_t>(count);
}

}  // namespace sandfork::images
