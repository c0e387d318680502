#pragma once

#include <filesystem>

namespace sandfork::evals {

/// A private temporary folder of this machine, for files that were downloaded from a sandbox. It
/// is deleted with the object.
class HostCopy {
 public:
  HostCopy();
  HostCopy(const HostCopy&) = delete;
  HostCopy& operator=(const HostCopy&) = delete;
  ~HostCopy();

  const std::filesystem::path& path() const { return path_; }
  /// Lets us read and delete all that is in it, whatever modes that came with.
  void open_up() const;

 private:
  std::filesystem::path path_;
};

}  // namespace sandfork::evals
