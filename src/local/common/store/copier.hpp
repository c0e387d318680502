// Copies files from existing layers into a new one, for live snapshots, merges and combined
// snapshots.
#pragma once

#include <string>

#include "base/sys/file_content.hpp"
#include "base/sys/files.hpp"

namespace sandfork::store {

/// Copies an open regular file, with all that a sandbox can see of it.
void copy_file(int from, const Stat& status, const std::string& name, int to_dir,
               const OnCopied& on_copied = {});
/// Does the same for a symlink, a FIFO or a socket.
void copy_node(int from_dir, const std::string& name, const Stat& status, int to_dir);

/// Copies entries from layers that do not change.
class Copier {
 public:
  /// Makes a temporary folder in `scratch`, which must be on the new layer's filesystem.
  explicit Copier(int scratch);
  Copier(const Copier&) = delete;
  Copier& operator=(const Copier&) = delete;
  ~Copier();

  /// Copies any entry except a directory. Hard links to one file stay hard links to one copy.
  void copy(int from_dir, const std::string& name, const Stat& status, int to_dir) const;

 private:
  int scratch_;
  /// A folder with a link to each copy whose original has several names. Later names are linked
  /// from here, because the path of the first copy could be too long to use.
  Fd links_;
};

/// Makes and opens a directory. The caller sets its attributes after filling it.
Fd make_directory(int dir, const std::string& name);

}  // namespace sandfork::store
