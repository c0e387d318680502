#include "base/archive/archive_reader.hpp"

#include <algorithm>
#include <utility>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

bool holds_root_filesystem(ArchiveReader::Format format) {
  return format == ArchiveReader::Format::verified_tar ||
         format == ArchiveReader::Format::layer_tar;
}

}  // namespace

ArchiveReader::ArchiveReader(Input input, Format format, std::string prefix, ErrorCode code)
    : input_(std::move(input)), format_(format), prefix_(std::move(prefix)), code_(code) {
  enable_format();
  const int status = open();
  if (status != ARCHIVE_OK && !source_error_ && holds_root_filesystem(format))
    fail(code_, prefix_ + "it is not a tar archive");
  require(status);
  // libarchive presents a stream as an archive with one entry.
  if (format == Format::gzip || format == Format::gzip_or_zstd)
    is_empty_stream_ = next_entry() == nullptr;
}

void ArchiveReader::enable_format() const {
  const auto enable = [this](auto... supports) { (require(supports(archive_.get())), ...); };
  switch (format_) {
    case Format::plain_tar: enable(archive_read_support_format_tar); break;
    case Format::verified_tar:
      enable(archive_read_support_format_tar, archive_read_support_filter_bzip2,
             archive_read_support_filter_xz, archive_read_support_filter_zstd);
      // The gzip program is used because libarchive's own gzip ignores the checksum.
      require(
          archive_read_support_filter_program_signature(archive_.get(), "gzip -dq", "\x1f\x8b", 2));
      // A checksum comes last, so reading must go on past the tar's end mark.
      require(archive_read_set_options(archive_.get(), "read_concatenated_archives"));
      break;
    case Format::layer_tar:
      enable(archive_read_support_format_tar, archive_read_support_format_empty);
      break;
    case Format::package:
      enable(archive_read_support_format_tar, archive_read_support_format_zip,
             archive_read_support_filter_gzip);
      break;
    case Format::gzip_or_zstd:
      enable(archive_read_support_format_empty, archive_read_support_filter_zstd);
      [[fallthrough]];
    case Format::gzip: enable(archive_read_support_format_raw, archive_read_support_filter_gzip);
  }
}

int ArchiveReader::open() {
  if (const int* file = std::get_if<int>(&input_))
    return archive_read_open_fd(archive_.get(), *file, kChunkSize);
  if (const auto* bytes = std::get_if<std::string_view>(&input_))
    return archive_read_open_memory(archive_.get(), bytes->data(), bytes->size());
  buffer_.resize(kChunkSize);
  const auto pull = [](archive*, void* data, const void** bytes) -> la_ssize_t {
    auto* self = static_cast<ArchiveReader*>(data);
    try {
      *bytes = self->buffer_.data();
      return static_cast<la_ssize_t>(std::get<Source>(self->input_)(self->buffer_));
    } catch (...) {
      self->source_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  return archive_read_open(archive_.get(), this, nullptr, pull, nullptr);
}

la_ssize_t ArchiveReader::require(la_ssize_t status) const {
  if (source_error_) std::rethrow_exception(source_error_);
  if (status >= 0) return status;
  const char* reason = archive_error_string(archive_.get());
  fail(code_, prefix_ + printable(reason != nullptr ? reason : "it is damaged or cut off"));
}

archive_entry* ArchiveReader::next_entry() {
  archive_entry* entry = nullptr;
  const int status = archive_read_next_header(archive_.get(), &entry);
  // A name that is not ASCII cannot be converted to the C locale, and so keeps its bytes as wanted.
  const bool is_only_name_warning = status == ARCHIVE_WARN && holds_root_filesystem(format_) &&
                                    archive_errno(archive_.get()) == EILSEQ;
  if (require(is_only_name_warning ? ARCHIVE_OK : status) != ARCHIVE_EOF) return entry;
  constexpr la_int64_t kEndMarkSize = 512;
  const la_int64_t after_last_entry =
      archive_filter_bytes(archive_.get(), 0) - archive_read_header_position(archive_.get());
  if (format_ == Format::verified_tar && after_last_entry < kEndMarkSize)
    fail(code_, prefix_ + "it is cut off");
  return nullptr;
}

std::optional<std::filesystem::path> ArchiveReader::next_plain_file() {
  archive_entry* entry = next_entry();
  if (entry == nullptr) return std::nullopt;
  const char* text = archive_entry_pathname(entry);
  std::string name = text != nullptr ? text : "";
  if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr ||
      archive_entry_sparse_count(entry) != 0 ||
      !std::ranges::all_of(split(name, '/'), is_plain_name)) {
    fail(code_, prefix_ + "it has " + quote(name) + ", which is not an ordinary file inside it");
  }
  return name;
}

std::size_t ArchiveReader::read(std::span<char> buffer) {
  if (is_empty_stream_) return 0;
  return static_cast<std::size_t>(
      require(archive_read_data(archive_.get(), buffer.data(), buffer.size())));
}

std::optional<ArchiveReader::Block> ArchiveReader::next_block() {
  const void* bytes = nullptr;
  std::size_t size = 0;
  la_int64_t offset = 0;
  if (require(archive_read_data_block(archive_.get(), &bytes, &size, &offset)) == ARCHIVE_EOF)
    return std::nullopt;
  return Block{offset, {static_cast<const char*>(bytes), size}};
}

void ArchiveReader::save_as(const std::filesystem::path& path) {
  const Fd file = open_at(make_dirs(AT_FDCWD, path.parent_path()).get(), path.filename(),
                          {O_WRONLY | O_CREAT | O_TRUNC, 0644});
  require(archive_read_data_into_fd(archive_.get(), file.get()));
}

}  // namespace sandfork
