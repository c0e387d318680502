#pragma once

#include <optional>
#include <string>
#include <utility>

#include "base/sys/fd.hpp"
#include "base/sys/files.hpp"

namespace sandfork::cli {

/// Where the user wants a result of long work, if anywhere. It is opened at once, so that a wrong
/// path does not show only after hours, and keeps what it holds until there is a result.
class ResultFile {
 public:
  explicit ResultFile(std::optional<std::string> path) : path_(std::move(path)) {
    if (!path_) return;
    make_dirs(AT_FDCWD, split_path(*path_).parent);
    held_open_ = open_at(AT_FDCWD, *path_, {O_WRONLY | O_CREAT, 0644});
  }

  void write(std::string_view content) const {
    if (!path_) return;
    const Fd file = open_at(AT_FDCWD, *path_, {O_WRONLY | O_CREAT | O_TRUNC, 0644});
    write_all(file.get(), content, *path_);
  }

 private:
  std::optional<std::string> path_;
  /// The reader of a pipe would take its closing for the end.
  Fd held_open_;
};

}  // namespace sandfork::cli
