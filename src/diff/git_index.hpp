// The paths in git's index file. gitformat-index(5) describes it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "diff/patch.hpp"

namespace sandfork::diff {

struct GitIndex {
  /// An agent may have written the file. What follows any damage in it is left out.
  static GitIndex parse(std::string_view bytes, ObjectFormat format);

  std::vector<std::string> paths{};
  /// For a split index: the name of the file beside it that has the other paths.
  std::string shared_file{};
};

}  // namespace sandfork::diff
