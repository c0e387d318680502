// Splits a patch in git's format into its files, for display.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace sandfork::evals {

struct PatchFile {
  /// The path without git's quotes and escapes.
  std::string path{};
  /// Words such as `added`, `deleted`, `binary` or `mode 100644 to 100755`.
  std::vector<std::string> traits{};
  std::size_t added = 0;
  std::size_t removed = 0;
  /// A view of the patch from the file's first `@@` on. It is empty for a binary file.
  std::string_view hunks{};
};

std::vector<PatchFile> files_in_patch(std::string_view patch);

}  // namespace sandfork::evals
