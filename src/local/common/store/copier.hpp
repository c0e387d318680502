#pragma once

#include <string>

#include "base/sys/files.hpp"

namespace sandfork::store {

/// Copies entries of layers into a new layer, with all that a sandbox can see of them.
class Copier {
 public:
  /// Keeps notes in a folder of its own in `scratch`, which must be on the same filesystem.
  explicit Copier(int scratch);
  Copier(const Copier&) = delete;
  Copier& operator=(const Copier&) = delete;
  ~Copier();

  /// Anything but a directory. Names of one file stay names of one file.
  void copy(int from_dir, const std::string& name, const Stat& status, int to_dir) const;

 private:
  int scratch_;
  /// A link to each copy whose original has more names. A path to it could be too long to use.
  Fd links_;
};

/// Its attributes are the caller's to set, once it is filled.
Fd make_directory(int dir, const std::string& name);

}  // namespace sandfork::store
