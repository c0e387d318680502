#pragma once

#include <sys/types.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

#include "base/sys/fd.hpp"

struct archive;

namespace sandfork {

/// All that it writes belongs to root.
class TarWriter {
 public:
  enum class Compression { none, gzip };

  explicit TarWriter(int file, Compression compression = Compression::none);

  /// A regular file, a symlink or a folder, but not what is in that.
  void add(const std::string& name, const std::filesystem::path& from);
  void add_bytes(const std::string& name, std::string_view bytes, mode_t mode);
  void finish();

  /// A whole archive of one file.
  static std::string of(const std::string& name, std::string_view bytes, mode_t mode,
                        Compression compression = Compression::none);

 private:
  void begin(const std::string& name, mode_t mode, std::uint64_t size, time_t modified = 0,
             const std::string& target = "");
  void require(ssize_t result) const;

  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace sandfork
