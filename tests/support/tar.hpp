// Writes tar files for tests to import as images.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace sandfork::test {

struct TarEntry {
  std::string path;
  /// A file's bytes, or where a link leads.
  std::string content{};
  mode_t mode = S_IFREG | 0644;
  std::int64_t owner = 0;
  bool is_hard_link = false;
  std::map<std::string, std::string> attributes{};
};

/// Writes exactly these entries, however wrong they are.
void write_tar(const std::filesystem::path& path, const std::vector<TarEntry>& entries);

/// The static probe program, as `/probe`.
TarEntry probe_entry();

}  // namespace sandfork::test
