#include "local/image_helper/archive_input.hpp"

#include <utility>

#include "base/sys/fd.hpp"

namespace sandfork::images {

ArchiveInput::ArchiveInput(Source source)
    : source_(std::move(source)),
      buffer_(kChunkSize, '\0'),
      archive_(archive_read_new(), &archive_read_free) {}

int ArchiveInput::open() {
  const auto read = [](archive*, void* data, const void** bytes) -> la_ssize_t {
    auto* self = static_cast<ArchiveInput*>(data);
    try {
      *bytes = self->buffer_.data();
      return static_cast<la_ssize_t>(self->pull());
    } catch (...) {
      self->interruption_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  return archive_read_open(get(), this, nullptr, read, nullptr);
}

void ArchiveInput::rethrow_interruption() const {
  if (interruption_) std::rethrow_exception(interruption_);
}

std::size_t ArchiveInput::pull() {
  const std::size_t count = source_(buffer_);
  hash_.add({buffer_.data(), count});
  return count;
}

std::string ArchiveInput::finish() {
  while (pull() > 0) {
  }
  return hash_.finish();
}

}  // namespace sandfork::images
