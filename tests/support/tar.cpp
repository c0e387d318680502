#include "support/tar.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <memory>

#include "support/support.hpp"

namespace sandfork::test {

void write_tar(const std::filesystem::path& path, const std::vector<TarEntry>& entries) {
  const std::unique_ptr<archive, decltype(&archive_write_free)> tar(archive_write_new(),
                                                                    &archive_write_free);
  archive_write_set_format_pax(tar.get());
  ASSERT_EQ(archive_write_open_filename(tar.get(), path.c_str()), ARCHIVE_OK);
  for (const TarEntry& wanted : entries) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                              &archive_entry_free);
    const bool has_bytes = S_ISREG(wanted.mode) && !wanted.is_hard_link;
    archive_entry_set_pathname(entry.get(), wanted.path.c_str());
    archive_entry_set_mode(entry.get(), wanted.mode);
    archive_entry_set_uid(entry.get(), wanted.owner);
    archive_entry_set_gid(entry.get(), wanted.owner);
    archive_entry_set_mtime(entry.get(), 1'000'000'000, 123'456'789);
    if (has_bytes) archive_entry_set_size(entry.get(), std::ssize(wanted.content));
    if (S_ISLNK(wanted.mode)) archive_entry_set_symlink(entry.get(), wanted.content.c_str());
    if (wanted.is_hard_link) archive_entry_set_hardlink(entry.get(), wanted.content.c_str());
    for (const auto& [name, value] : wanted.attributes) {
      archive_entry_xattr_add_entry(entry.get(), name.c_str(), value.data(), value.size());
    }
    ASSERT_GE(archive_write_header(tar.get(), entry.get()), ARCHIVE_WARN);
    if (has_bytes) archive_write_data(tar.get(), wanted.content.data(), wanted.content.size());
  }
}

TarEntry probe_entry() {
  return {"probe", read_host_file(built_program("sandfork-probe")), S_IFREG | 0755};
}

}  // namespace sandfork::test
