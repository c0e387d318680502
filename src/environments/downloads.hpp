// What was fetched to the host on the way into sandboxes: packages and git repositories. Losing it
// costs time, and nothing else.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <sandfork/provider.hpp>

#include "base/sys/lock.hpp"

namespace sandfork::environments {

class Downloads {
 public:
  using Make = std::function<void(const std::filesystem::path& path)>;

  /// Ours alone for as long as it lives.
  struct Held {
    std::filesystem::path path;
    Lock lock;
  };

  explicit Downloads(const Provider& provider);

  /// The file or folder that `key` stands for. If it is missing, `make` creates it at the path that
  /// it is given; it then appears whole or not at all.
  Held hold(const std::string& key, const Make& make, const TaskOptions& options) const;
  /// The same, for one that never changes.
  std::filesystem::path get(const std::string& key, const Make& make,
                            const TaskOptions& options) const {
    return hold(key, make, options).path;
  }

  /// Removes those that have gone unused.
  std::vector<Finding> sweep() const;

 private:
  std::filesystem::path path_;
  Fd folder_;
};

}  // namespace sandfork::environments
