#include "base/archive/tar_writer.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork {

TarWriter::TarWriter(int file, Compression compression)
    : archive_(archive_write_new(), archive_write_free) {
  require(archive_write_set_format_gnutar(archive_.get()));
  if (compression == Compression::gzip) {
    require(archive_write_add_filter_gzip(archive_.get()));
    require(archive_write_set_filter_option(archive_.get(), "gzip", "compression-level", "1"));
  }
  require(archive_write_open_fd(archive_.get(), file));
}

void TarWriter::require(ssize_t result) const {
  if (result >= 0) return;
  const char* reason = archive_error_string(archive_.get());
  fail(ErrorCode::internal, "cannot write a tar: " + printable(reason != nullptr ? reason : ""));
}

void TarWriter::begin(const std::string& name, mode_t mode, std::uint64_t size, time_t modified,
                      const std::string& target) {
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                            archive_entry_free);
  archive_entry_copy_pathname(entry.get(), name.c_str());
  archive_entry_set_mode(entry.get(), mode);
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(size));
  archive_entry_set_mtime(entry.get(), modified, 0);
  if (S_ISLNK(mode)) archive_entry_copy_symlink(entry.get(), target.c_str());
  require(archive_write_header(archive_.get(), entry.get()));
}

void TarWriter::add(const std::string& name, const std::filesystem::path& from) {
  const Stat status = stat_at(AT_FDCWD, from).value_or(Stat{});
  if (S_ISDIR(status.st_mode) || S_ISLNK(status.st_mode)) {
    begin(name, status.st_mode, 0, status.st_mtime,
          S_ISLNK(status.st_mode) ? read_link(AT_FDCWD, from).value_or("") : "");
    return;
  }
  const Fd file = open_regular(AT_FDCWD, from);
  begin(name, status.st_mode, static_cast<std::uint64_t>(stat_of(file.get()).st_size),
        status.st_mtime);
  std::string buffer(kChunkSize, '\0');
  while (const std::size_t count = read_some(file.get(), buffer, from.native()))
    require(archive_write_data(archive_.get(), buffer.data(), count));
}

void TarWriter::add_bytes(const std::string& name, std::string_view bytes, mode_t mode) {
  begin(name, S_IFREG | mode, bytes.size());
  require(archive_write_data(archive_.get(), bytes.data(), bytes.size()));
}

void TarWriter::finish() { require(archive_write_close(archive_.get())); }

std::string TarWriter::of(const std::string& name, std::string_view bytes, mode_t mode,
                          Compression compression) {
  const Fd file = own(::memfd_create("tar", MFD_CLOEXEC), "make a file in memory");
  TarWriter tar(file.get(), compression);
  tar.add_bytes(name, bytes, mode);
  tar.finish();
  check(::lseek(file.get(), 0, SEEK_SET), "read a tar");
  return read_all(file.get(), SIZE_MAX, "a tar");
}

}  // namespace sandfork
