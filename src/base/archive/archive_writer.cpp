#include "base/archive/archive_writer.hpp"

#include <archive.h>

#include <utility>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

/// After a fatal error, `archive_write_free` does not close the archive, and so leaks its buffer.
int close_and_free(archive* out) {
  archive_write_close(out);
  return archive_write_free(out);
}

}  // namespace

ArchiveWriter::ArchiveWriter(Sink sink, Format format)
    : sink_(std::move(sink)), archive_(archive_write_new(), close_and_free) {
  set_format(format);
  const auto push = [](archive*, void* data, const void* bytes, std::size_t size) -> la_ssize_t {
    auto* self = static_cast<ArchiveWriter*>(data);
    try {
      if (self->sink_error_) return ARCHIVE_FATAL;
      self->sink_({static_cast<const char*>(bytes), size});
      return static_cast<la_ssize_t>(size);
    } catch (...) {
      self->sink_error_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  require(archive_write_open(archive_.get(), this, nullptr, push, nullptr));
  if (format == Format::zstd) begin(new_entry("", S_IFREG));
}

ArchiveWriter::ArchiveWriter(int file, Format format)
    : ArchiveWriter([file](std::string_view bytes) { write_all(file, bytes, "a tar"); }, format) {}

void ArchiveWriter::set_format(Format format) const {
  archive* const out = archive_.get();
  if (format == Format::gnu_tar || format == Format::gnu_tar_gzip) {
    require(archive_write_set_format_gnutar(out));
    require(archive_write_set_bytes_in_last_block(out, 1));  // The last block gets no padding.
  } else {
    require(format == Format::zstd ? archive_write_set_format_raw(out)
                                   : archive_write_set_format_pax(out));
    require(archive_write_set_bytes_per_block(out, 0));
  }
  if (format == Format::gnu_tar_gzip) {
    require(archive_write_add_filter_gzip(out));
    require(archive_write_set_options(out, "gzip:compression-level=1"));
  }
  if (format == Format::pax_zstd || format == Format::zstd)
    require(archive_write_add_filter_zstd(out));
  if (format == Format::pax_zstd)
    require(archive_write_set_options(out, "hdrcharset=BINARY,xattrheader=LIBARCHIVE"));
  if (format == Format::layer_tar)
    require(archive_write_set_options(out, "hdrcharset=BINARY,xattrheader=SCHILY"));
}

void ArchiveWriter::require(ssize_t result) const {
  if (sink_error_) std::rethrow_exception(sink_error_);
  if (result >= 0) return;
  const char* reason = archive_error_string(archive_.get());
  fail(ErrorCode::internal,
       "cannot write an archive: " + printable(reason != nullptr ? reason : ""));
}

ArchiveWriter::Entry ArchiveWriter::new_entry(const std::string& name, mode_t mode,
                                              std::int64_t size) {
  Entry entry(archive_entry_new(), archive_entry_free);
  archive_entry_copy_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), mode);
  archive_entry_set_size(entry.get(), size);
  return entry;
}

void ArchiveWriter::begin(const Entry& entry) {
  require(archive_write_header(archive_.get(), entry.get()));
}

void ArchiveWriter::write(std::string_view bytes) {
  require(archive_write_data(archive_.get(), bytes.data(), bytes.size()));
}

void ArchiveWriter::add(const std::string& name, const std::filesystem::path& from) {
  const Stat status = stat_at(AT_FDCWD, from).value_or(Stat{});
  const bool is_link = S_ISLNK(status.st_mode);
  const Fd file = is_link || S_ISDIR(status.st_mode) ? Fd() : open_regular(AT_FDCWD, from);
  const Entry entry = new_entry(name, status.st_mode, file ? stat_of(file.get()).st_size : 0);
  archive_entry_set_mtime(entry.get(), status.st_mtime, 0);
  if (is_link)
    archive_entry_copy_symlink(entry.get(), read_link(AT_FDCWD, from).value_or("").c_str());
  begin(entry);
  if (!file) return;
  std::string buffer(kChunkSize, '\0');
  while (const std::size_t count = read_some(file.get(), buffer, from.native()))
    write({buffer.data(), count});
}

void ArchiveWriter::add_bytes(const std::string& name, std::string_view bytes, mode_t mode) {
  begin(new_entry(name, S_IFREG | mode, std::ssize(bytes)));
  write(bytes);
}

void ArchiveWriter::finish() { require(archive_write_close(archive_.get())); }

std::string ArchiveWriter::of(const std::string& name, std::string_view bytes, mode_t mode,
                              Format format) {
  std::string whole;
  ArchiveWriter tar([&](std::string_view piece) { whole += piece; }, format);
  tar.add_bytes(name, bytes, mode);
  tar.finish();
  return whole;
}

}  // namespace sandfork
