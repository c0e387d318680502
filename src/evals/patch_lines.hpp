// Reads which lines a patch in git's format adds to each file, and which it removes.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace sandfork::evals {

/// Views of the patch, without the `+` or `-`.
struct PatchLines {
  std::vector<std::string_view> added{};
  std::vector<std::string_view> removed{};
};

/// By path, without git's `a/` or `b/`. Binary and empty files are left out.
std::unordered_map<std::string, PatchLines> lines_by_file(std::string_view patch);

}  // namespace sandfork::evals
