// A plain tar of regular files.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

struct archive;

namespace sandfork::evals {

using ArchiveHandle = std::unique_ptr<archive, int (*)(archive*)>;

class TarFile {
 public:
  explicit TarFile(int file);

  /// The name of the next file. It leads nowhere but down.
  std::optional<std::filesystem::path> next();
  void save_as(const std::filesystem::path& path);

 private:
  ArchiveHandle archive_;
};

}  // namespace sandfork::evals
