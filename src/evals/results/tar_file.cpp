#include "evals/results/tar_file.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::evals {
namespace {

la_ssize_t require(const ArchiveHandle& handle, la_ssize_t result, ErrorCode code) {
  if (result >= 0) return result;
  const char* reason = archive_error_string(handle.get());
  fail(code, printable(reason != nullptr ? reason : "it is cut short"));
}

}  // namespace

TarFile::TarFile(int file) : archive_(archive_read_new(), archive_read_free) {
  archive_read_support_format_tar(archive_.get());
  require(archive_, archive_read_open_fd(archive_.get(), file, kChunkSize),
          ErrorCode::invalid_input);
}

std::optional<std::filesystem::path> TarFile::next() {
  archive_entry* entry = nullptr;
  if (require(archive_, archive_read_next_header(archive_.get(), &entry),
              ErrorCode::invalid_input) == ARCHIVE_EOF)
    return std::nullopt;
  const char* text = archive_entry_pathname(entry);
  std::string name = text != nullptr ? text : "";
  const bool is_plain = archive_entry_filetype(entry) == AE_IFREG &&
                        archive_entry_hardlink(entry) == nullptr &&
                        archive_entry_sparse_count(entry) == 0;
  if (!is_plain || !std::ranges::all_of(split(name, '/'), is_plain_name))
    fail(ErrorCode::invalid_input, "it is not an exported run: it has " + quote(name));
  return name;
}

void TarFile::save_as(const std::filesystem::path& path) {
  const Fd file = open_at(make_dirs(AT_FDCWD, path.parent_path()).get(), path.filename(),
                          {O_WRONLY | O_CREAT | O_TRUNC, 0644});
  require(archive_, archive_read_data_into_fd(archive_.get(), file.get()),
          ErrorCode::invalid_input);
}

}  // namespace sandfork::evals
