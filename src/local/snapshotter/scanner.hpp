// Brings the manifest up to date with the writable layer, which may be changing meanwhile.
#pragma once

#include <vector>

#include "exec/workers/file_worker.hpp"
#include "local/snapshotter/change_tracker.hpp"
#include "local/snapshotter/layer_writer.hpp"

namespace sandfork::snapshotter {

/// One scan. It tells the layer writer of each name that has come or gone.
class Scanner {
 public:
  struct Options {
    /// The names of the files that file calls are still writing, which are left out.
    const exec::ReservedNames* reserved_names;
    /// For each earlier pass, the earliest ctime that a change after its freeze could get.
    std::span<const std::int64_t> thaws;
    /// Whether to look at every entry, and not only at the dirty ones.
    bool is_full;
  };

  Scanner(Manifest& manifest, ChangeTracker& tracker, LayerWriter& writer, Options options)
      : manifest_(&manifest), tracker_(&tracker), writer_(&writer), options_(options) {}

  /// Returns the files that are due to be read.
  std::vector<File*> scan(int upper);

 private:
  void visit_directory(Directory& directory, int fd);
  void visit_name(Directory& directory, int fd, const std::string& name);
  void visit_file(Link link, int dir, const Stat& status);
  /// Whether any change since the file was read would have given it another ctime.
  bool has_reliable_ctime(const File& file) const;
  void make_due(File& file, File::Due due);
  void remove(Directory& directory, NamedEntry& entry);
  void forget(NamedEntry& entry);
  void unlink(NamedEntry& entry);

  Manifest* manifest_;
  ChangeTracker* tracker_;
  LayerWriter* writer_;
  Options options_;
  std::vector<ino_t> due_;
};

}  // namespace sandfork::snapshotter
